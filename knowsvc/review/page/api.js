// Calls to the server, with this tab's key. Paths are relative, so the pages work behind a path prefix.

const KEY = "knowsvc-key";
const TIME_LIMIT_MS = 10_000;

export class Refusal extends Error {
  // The status is 0 where no reply came.
  constructor(message, status, code) {
    super(message);
    Object.assign(this, { status, code });
  }

  get isAboutKey() {
    return this.status === 401 || this.code === "insufficient_role";
  }

  // The server itself has said no, so trying again cannot help. A proxy's refusal has no code, and may pass.
  get isFinal() {
    return this.code !== undefined && !this.isAboutKey && [400, 403, 404, 409, 413].includes(this.status);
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

// Empty parameters are left out by the server.
export const get = (path, parameters = {}) => call(`${path}?${new URLSearchParams(parameters)}`, {});

export function post(path, fields, options) {
  const body = JSON.stringify(fields);
  // So that what is sent as the tab closes still arrives. Browsers allow that for small bodies only.
  return call(path, { method: "POST", body, keepalive: body.length < 10_000, ...options });
}

async function call(path, options) {
  const headers = { "content-type": "application/json", ...(session.key && { authorization: `Bearer ${session.key}` }) };
  let response, text;
  try {
    response = await fetch(`v1/${path}`, { headers, signal: AbortSignal.timeout(TIME_LIMIT_MS), ...options });
    text = await response.text();
  } catch (error) {
    throw new Refusal(`The server ${error.name === "TimeoutError" ? "does not answer" : "cannot be reached"}.`, 0);
  }
  if (response.status === 204) return null;
  let reply;
  try {
    reply = JSON.parse(text);
  } catch {
    throw new Refusal(`The server cannot be reached: something in front of it answered ${response.status}.`, 0);
  }
  if (response.ok) return reply;
  const message = reply?.error?.message ?? `The server answered ${response.status}`;
  throw new Refusal(message.replace(/\.?$/, "."), response.status, reply?.error?.code);
}

export const randomId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");
