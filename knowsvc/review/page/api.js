// Calls to the server, with the reviewer's key. Paths are relative, so the page works behind a path prefix.

const KEY = "knowsvc-key";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get isAboutKey() {
    return this.status === 401 || this.status === 403;
  }

  // The item is decided, deleted or someone else's. Trying again cannot help.
  get isFinal() {
    return [400, 404, 409].includes(this.status);
  }
}

export const session = {
  get key() {
    return sessionStorage.getItem(KEY);
  },
  set key(key) {
    key ? sessionStorage.setItem(KEY, key) : sessionStorage.removeItem(KEY);
  },
};

export async function call(method, path, body) {
  const text = body && JSON.stringify(body);
  let response;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      headers: { "content-type": "application/json", ...(session.key && { authorization: `Bearer ${session.key}` }) },
      body: text,
      // So that a decision made just before the tab closes still arrives. Browsers allow it for small bodies only.
      keepalive: method === "POST" && (text?.length ?? 0) < 10_000,
    });
  } catch {
    throw new Refusal("The server cannot be reached.", 0);
  }
  if (response.status === 204) return null;
  const reply = await response.json().catch(() => null);
  if (!response.ok) throw new Refusal(reply?.error?.message ?? `The server answered ${response.status}.`, response.status);
  return reply;
}
