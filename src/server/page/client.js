// The server's API, as far as the page uses it.

async function call(path, settings, options = {}) {
  const headers = {'content-type': 'application/json', ...(settings.key && {authorization: `Bearer ${settings.key}`})};
  const response = await fetch(path, {headers, ...options});
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw Object.assign(new Error(body.error?.message ?? `HTTP ${response.status}`), {status: response.status});
}

export const properties = async settings => (await call('props', settings)).json();

export const numericSettings = ['temperature', 'top_k', 'top_p', 'min_p', 'max_tokens'];

// Yields the chunks of a reply.
export async function* reply(history, settings, signal) {
  const messages = history.map(({role, content, reasoning}) => ({role, content, reasoning_content: reasoning}));
  if (settings.system) messages.unshift({role: 'system', content: settings.system});
  const request = {messages, stream: true};
  for (const name of numericSettings.filter(each => settings[each])) request[name] = Number(settings[name]);
  if (settings.reasoning) request.chat_template_kwargs = {enable_thinking: settings.reasoning === 'on'};

  const response = await call('v1/chat/completions', settings, {method: 'POST', body: JSON.stringify(request), signal});
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', part; !(part = await reader.read()).done;) {
    const lines = (rest + part.value).split('\n');
    rest = lines.pop();
    for (const line of lines.filter(each => each.startsWith('data: '))) {
      if (line === 'data: [DONE]') return;
      const chunk = JSON.parse(line.slice('data: '.length));
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
  throw new Error('the connection was lost');
}
