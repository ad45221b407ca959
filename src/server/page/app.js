import * as client from './client.js';
import {button, copyButtons, element} from './elements.js';
import {showMarkdown} from './markdown.js';
import * as storage from './storage.js';

const $ = id => document.getElementById(id);
const settingsForm = $('settings').firstElementChild;

let settings = storage.loadSettings();
let chat;     // {id, changed, messages: [{role, content, reasoning, note}]}
let writing;  // an AbortController, while a reply arrives

function complain(text) {
  $('problem').textContent = text;
  $('problem').hidden = !text;
}

function report(error) {
  if (error.status === 401) return complain('This server needs an API key. Enter it under Settings.');
  complain(error instanceof TypeError ? 'The server cannot be reached.' : `Error: ${error.message}`);
}

function save(changed) {
  try {
    storage.saveChat(changed);
  } catch {
    complain('This chat could not be saved, since the browser has no room. Delete some older ones.');
  }
  showHistory();
}

// Enter submits, except on a touch screen, whose keyboard has no other way to break a line.
function submitsOnEnter(textarea, submit) {
  textarea.addEventListener('keydown', event => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing || matchMedia('(pointer: coarse)').matches) return;
    event.preventDefault();
    submit();
  });
}

function fitInput() {
  $('input').style.height = 'auto';
  $('input').style.height = `${$('input').scrollHeight + 2}px`;
}

// Messages

function edit(article, index) {
  const {content} = chat.messages[index];
  const textarea = element('textarea', {value: content, rows: Math.min(12, content.split('\n').length + 1), ariaLabel: 'Edit the message'});
  const submit = () => textarea.value.trim() && ask(index, textarea.value);
  const cancel = () => {
    const restored = userView(chat.messages[index], index);
    article.replaceWith(restored);
    restored.querySelector('button').focus();
  };
  submitsOnEnter(textarea, submit);
  textarea.addEventListener('keydown', event => event.key === 'Escape' && cancel());
  article.replaceChildren(textarea, element('footer', {}, button('Cancel', cancel), button('Send', submit)));
  textarea.focus();
}

function userView(message, index) {
  const article = element('article', {className: 'user', ariaLabel: 'You'}, element('div', {className: 'text'}, message.content));
  article.append(element('footer', {}, button('Edit', () => edit(article, index))));
  return article;
}

// Its update() shows what the message has become.
function assistantView(message, index) {
  const reasoning = element('div');
  const folded = element('details', {}, element('summary', {}, 'Reasoning'), reasoning);
  const text = element('div', {className: 'text'});
  const note = element('span', {className: 'note'});
  const update = () => {
    folded.hidden = !message.reasoning;
    reasoning.textContent = message.reasoning;
    showMarkdown(text, message.content);
    note.textContent = message.note;
  };
  update();
  const footer = element('footer', {}, note, ...copyButtons(() => message.content), button('Retry', () => ask(index)));
  return element('article', {className: 'assistant', ariaLabel: 'Assistant', update}, folded, text, footer);
}

function showChat() {
  $('messages').replaceChildren(...chat.messages.map((each, i) => (each.role === 'user' ? userView : assistantView)(each, i)));
  $('scroller').scrollTop = $('scroller').scrollHeight;
}

function setWriting(controller) {
  writing = controller;
  document.body.classList.toggle('busy', Boolean(controller));
  $('send').hidden = Boolean(controller);
  $('stop').hidden = !controller;
}

async function receive(history, message, article, signal) {
  const scroller = $('scroller');
  const draw = () => {
    const follows = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 48;
    article.update();
    if (follows) scroller.scrollTop = scroller.scrollHeight;
  };
  const speed = (tokens, rate) => `${tokens} tokens, ${rate.toFixed(1)} tokens/s`;
  let frame, started, pieces = 0;
  try {
    for await (const {choices: [{delta, finish_reason: ending}], timings} of client.reply(history, settings, signal)) {
      message.content += delta.content ?? '';
      message.reasoning += delta.reasoning_content ?? '';
      started ??= performance.now();
      if (++pieces > 8) message.note = speed(pieces - 1, 1000 * (pieces - 2) / (performance.now() - started));
      if (timings) message.note = speed(timings.predicted_n, timings.predicted_per_second);
      if (ending === 'length') message.note += ', cut off at the limit';
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(draw);
    }
  } catch (error) {
    message.note = signal.aborted ? 'Stopped' : 'Failed';
    if (!signal.aborted) report(error);
  }
  draw();
}

// Replaces the messages from `index` on with any new text of the user's, and a reply.
async function ask(index, text) {
  if (writing) return;
  const own = chat;
  const history = own.messages.slice(0, index).concat(text === undefined ? [] : [{role: 'user', content: text}]);
  const message = {role: 'assistant', content: '', reasoning: '', note: ''};
  own.messages = [...history, message];
  window.history.replaceState(null, '', `#${own.id}`);
  complain('');
  setWriting(new AbortController());
  showChat();
  save(own);
  $('input').focus();
  $('status').textContent = '';
  const said = history.filter(each => each.role === 'user' || each.content);
  await receive(said, message, $('messages').lastChild, writing.signal);
  setWriting(undefined);
  $('status').textContent = message.content;
  if (storage.loadChat(own.id)) save(own);
}

// Chats

function showsHistory(shows) {
  document.body.classList.toggle('shows-history', shows);
  $('show-history').ariaExpanded = shows;
}

function open(id) {
  writing?.abort();
  const saved = storage.loadChat(id);
  chat = saved ?? {id: crypto.getRandomValues(new Uint32Array(2)).join('-'), messages: []};
  window.history.replaceState(null, '', saved ? `#${id}` : location.pathname);
  showsHistory(false);
  showChat();
  showHistory();
  $('input').focus();
}

function showHistory() {
  $('history').firstElementChild.replaceChildren(...storage.loadChats().map(({id, messages}) => {
    const title = messages[0].content.slice(0, 80);
    const remove = () => {
      if (!confirm(`Delete “${title}”?`)) return;
      storage.deleteChat(id);
      id === chat.id ? open() : showHistory();
    };
    return element('li', {}, button(title, () => open(id), {className: 'open', ariaCurrent: id === chat.id ? 'true' : null}),
                   button('×', remove, {ariaLabel: `Delete ${title}`}));
  }));
}

// Settings

async function showProperties() {
  try {
    const {model_alias: name, default_generation_settings: {params}} = await client.properties(settings);
    $('model').textContent = name;
    for (const each of client.numericSettings) settingsForm[each].placeholder = params[each] < 0 ? 'no limit' : params[each];
    complain('');
  } catch (error) {
    report(error);
  }
}

$('show-settings').onclick = () => {
  for (const field of settingsForm.querySelectorAll('[name]')) field.value = settings[field.name] ?? '';
  $('settings').showModal();
};
settingsForm.onsubmit = () => {
  settings = Object.fromEntries(new FormData(settingsForm));
  storage.saveSettings(settings);
  showProperties();
};

$('composer').onsubmit = event => {
  event.preventDefault();
  if (writing || !$('input').value.trim()) return;
  ask(chat.messages.length, $('input').value);
  $('input').value = '';
  fitInput();
};
submitsOnEnter($('input'), () => $('composer').requestSubmit());
$('input').oninput = fitInput;
$('stop').onclick = () => {
  writing.abort();
  $('input').focus();
};
$('new-chat').onclick = () => open();
$('show-history').onclick = () => showsHistory(!document.body.classList.contains('shows-history'));
addEventListener('keydown', event => event.key === 'Escape' && !$('settings').open && writing?.abort());
addEventListener('pagehide', () => writing && save(chat));
addEventListener('storage', () => {
  const saved = storage.loadChat(chat.id);
  if (!writing && saved && saved.changed !== chat.changed) {
    chat = saved;
    showChat();
  }
  showHistory();
});

open(location.hash.slice(1));
showProperties();
