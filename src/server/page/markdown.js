// Builds elements from marked's tokens. No HTML is ever parsed, so what a model writes stays text.

import {copyButtons, element} from './elements.js';

const escapes = {'&amp;': '&', '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#39;': "'"};
const unescaped = text => text.replace(/&(?:amp|lt|gt|quot|#39);/g, entity => escapes[entity]);

const inside = token => token.tokens ? token.tokens.flatMap(nodes) : [unescaped(token.text)];

// An image is a link too, since loading it would tell another site about the chat.
function link(token) {
  if (!/^(https?:|mailto:)/i.test(token.href)) return [token.raw];
  return [element('a', {href: token.href, title: token.href, target: '_blank', rel: 'noopener noreferrer'},
                  ...(token.text ? inside(token) : [token.href]))];
}

function list(token) {
  const item = each => element('li', {}, each.task ? (each.checked ? '☑ ' : '☐ ') : '', ...inside(each));
  return element(token.ordered ? 'ol' : 'ul', token.ordered ? {start: token.start} : {}, ...token.items.map(item));
}

function table(token) {
  const row = (tag, cells) =>
    element('tr', {}, ...cells.map((cell, i) => element(tag, {align: token.align[i] ?? 'left'}, ...inside(cell))));
  return element('table', {}, row('th', token.header), ...token.rows.map(cells => row('td', cells)));
}

const code = token => element('div', {className: 'code'},
                              element('div', {}, element('span', {}, token.lang ?? ''), ...copyButtons(() => token.text)),
                              element('pre', {}, element('code', {}, token.text)));

function nodes(token) {
  switch (token.type) {
    case 'space': return [];
    case 'text': return token.tokens ? inside(token) : [token.raw];
    case 'escape': return inside(token);
    case 'paragraph': return [element('p', {}, ...inside(token))];
    case 'heading': return [element(`h${token.depth}`, {}, ...inside(token))];
    case 'blockquote': case 'strong': case 'em': case 'del': return [element(token.type, {}, ...inside(token))];
    case 'hr': case 'br': return [element(token.type)];
    case 'codespan': return [element('code', {}, ...inside(token))];
    case 'code': return [code(token)];
    case 'list': return [list(token)];
    case 'table': return [table(token)];
    case 'link': case 'image': return link(token);
    default: return [token.raw];
  }
}

// Keeps the blocks that have not changed, and with them a selection or the focus.
export function showMarkdown(container, text) {
  const blocks = marked.lexer(text, {gfm: true, breaks: true, mangle: false}).filter(token => token.type !== 'space');
  blocks.forEach((token, i) => {
    const shown = container.children[i];
    if (shown?.source === token.raw) return;
    const block = element('div', {source: token.raw}, ...nodes(token));
    shown ? shown.replaceWith(block) : container.append(block);
  });
  while (container.children.length > blocks.length) container.lastChild.remove();
}
