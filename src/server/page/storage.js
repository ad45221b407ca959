// Each chat has a key of its own, so that two tabs do not overwrite each other's.

const chatPrefix = 'quern.chat.';
const settingsKey = 'quern.settings';

export const loadChat = id => JSON.parse(localStorage.getItem(chatPrefix + id));
export const deleteChat = id => localStorage.removeItem(chatPrefix + id);

// Throws if the browser has no room.
export function saveChat(chat) {
  chat.changed = Date.now();
  localStorage.setItem(chatPrefix + chat.id, JSON.stringify(chat));
}

// The latest first.
export const loadChats = () => Object.keys(localStorage)
  .filter(key => key.startsWith(chatPrefix))
  .map(key => loadChat(key.slice(chatPrefix.length)))
  .sort((a, b) => b.changed - a.changed);

export const loadSettings = () => JSON.parse(localStorage.getItem(settingsKey)) ?? {};
export const saveSettings = settings => localStorage.setItem(settingsKey, JSON.stringify(settings));
