// Strings among the children become text, never markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const button = (label, onclick, properties = {}) => element('button', {type: 'button', onclick, ...properties}, label);

// Browsers offer the clipboard only to pages on localhost or HTTPS.
export function copyButtons(getText) {
  const copy = async ({target}) => {
    await navigator.clipboard.writeText(getText());
    target.textContent = 'Copied';
    setTimeout(() => { target.textContent = 'Copy'; }, 1500);
  };
  return navigator.clipboard ? [button('Copy', copy)] : [];
}
