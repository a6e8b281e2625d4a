// The session's token is stored for this origin alone, and sent in a header. A cookie would also go to the host's
// other ports.

export const session = {
  get token() {
    return localStorage.getItem('session');
  },
  set token(token) {
    token ? localStorage.setItem('session', token) : localStorage.removeItem('session');
  },
};

async function call(method, path, body, token) {
  let response;
  try {
    response = await fetch(`/v1/${path}`, {
      method,
      body,
      credentials: 'omit',
      signal: AbortSignal.timeout(60000),
      headers: {Authorization: `Bearer ${token}`},
    });
  } catch {
    throw new Error('The head does not answer.');
  }
  if (response.ok) return response.json();
  if (response.status === 401 && token === session.token) {
    session.token = null;
    dispatchEvent(new Event('signedout'));
  }
  const refusal = await response.json().catch(() => ({message: `The head answered HTTP ${response.status}.`}));
  throw Object.assign(new Error(refusal.message), {status: response.status});
}

// queryOf returns a query string. It leaves out empty values, and repeats a parameter for each item of a list.
export function queryOf(parameters = {}) {
  const query = new URLSearchParams(
    Object.entries(parameters).flatMap(([name, value]) =>
      [value]
        .flat()
        .filter(Boolean)
        .map(item => [name, item]),
    ),
  );
  return query.size ? `?${query}` : '';
}

export const get = (path, parameters) => call('GET', path + queryOf(parameters), undefined, session.token);

export const post = (path, body, token = session.token) => call('POST', path, JSON.stringify(body), token);
