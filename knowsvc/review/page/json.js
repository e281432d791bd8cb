// Reading a JSON answer, and its leaves.

// The value, or undefined if the text is no JSON. A number keeps its digits, so that a long id is never rounded.
export function parsed(text) {
  const exact = (_, value, context) => (typeof value === "number" && context ? JSON.rawJSON(context.source) : value);
  try {
    return JSON.parse(text, exact);
  } catch {
    return undefined;
  }
}

// Where no grammar held the model, it may have put its JSON into a code block.
export function jsonIn(text) {
  const whole = parsed(text);
  return whole === undefined ? parsed(/```(?:json)?\s([^]*)```/.exec(text)?.[1]) : whole;
}

export function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return typeof value === "object" && !isObject(value) ? "number" : typeof value;
}

export const isObject = (value) => value instanceof Object && !Array.isArray(value);

export const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));

// Equal for equal values, whatever the order of their properties.
export function canonical(value) {
  const sorted = (object) => Object.fromEntries(Object.keys(object).sort().map((name) => [name, object[name]]));
  return JSON.stringify(value, (_, each) => (isObject(each) ? sorted(each) : each));
}

// Each leaf as `{path, value}`, by JSON Pointer.
export function leaves(value, path = "") {
  const entries = value instanceof Object ? Object.entries(value) : [];
  if (!entries.length) return [{ path, value }];
  return entries.flatMap(([name, each]) => leaves(each, pointer(path, name)));
}

export const pointer = (parent, step) => `${parent}/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`;

export const steps = (path) => path.split("/").slice(1).map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
