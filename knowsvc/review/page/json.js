// Reading a JSON answer: its leaves, and whether it keeps to its schema.

// The value, or undefined if the text is no JSON. A number keeps its digits, so that a long id is never rounded.
export function parsed(text) {
  const exact = (_, value, context) => (typeof value === "number" && context ? JSON.rawJSON(context.source) : value);
  try {
    return JSON.parse(text, exact);
  } catch {
    return undefined;
  }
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
  return entries.flatMap(([name, each]) => leaves(each, `${path}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`));
}

export const steps = (path) => path.split("/").slice(1).map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));

// The schema that a `response_format` asks for, or null if it does not ask for JSON.
export function schemaOf({ response_format: format, structured_outputs: grammar }) {
  if (grammar?.json) return (typeof grammar.json === "string" ? parsed(grammar.json) : grammar.json) ?? {};
  if (grammar?.json_object) return { type: "object" };
  if (format?.type === "json_object") return { type: "object" };
  return format?.type === "json_schema" ? (format.json_schema?.schema ?? {}) : null;
}

// What is wrong with this text, in words, or null.
export function complaint(text, schema) {
  let value;
  try {
    value = JSON.parse(text);
  } catch (error) {
    return `This is not valid JSON: ${error.message}`;
  }
  return faults(value, schema, schema, []).next().value ?? null;
}

const TYPES = {
  object: isObject,
  array: Array.isArray,
  integer: Number.isInteger,
  null: (value) => value === null,
  ...Object.fromEntries(["string", "number", "boolean"].map((type) => [type, (value) => typeof value === type])),
};
const listed = (values) => values.map((each) => JSON.stringify(each)).join(", ");

// By keyword: the type that it is about, whether a value meets it, and what it demands.
const RULES = {
  type: [null, (value, types) => [types].flat().some((type) => TYPES[type]?.(value)), (types) => `be of the type ${[types].flat().join(" or ")}`],
  enum: [null, (value, all) => all.map(canonical).includes(canonical(value)), (all) => `be one of ${listed(all)}`],
  const: [null, (value, only) => canonical(value) === canonical(only), (only) => `be ${listed([only])}`],
  minimum: ["number", (value, limit) => value >= limit, (limit) => `be at least ${limit}`],
  maximum: ["number", (value, limit) => value <= limit, (limit) => `be at most ${limit}`],
  exclusiveMinimum: ["number", (value, limit) => value > limit, (limit) => `be above ${limit}`],
  exclusiveMaximum: ["number", (value, limit) => value < limit, (limit) => `be below ${limit}`],
  minLength: ["string", (value, limit) => [...value].length >= limit, (limit) => `have ${limit} or more characters`],
  maxLength: ["string", (value, limit) => [...value].length <= limit, (limit) => `have ${limit} or fewer characters`],
  pattern: ["string", matches, (pattern) => `match ${pattern}`],
  format: ["string", (value, format) => format !== "date" || /^\d{4}-\d\d-\d\d$/.test(value), () => "be a date, as YYYY-MM-DD"],
  minItems: ["array", (value, limit) => value.length >= limit, (limit) => `have ${limit} or more items`],
  maxItems: ["array", (value, limit) => value.length <= limit, (limit) => `have ${limit} or fewer items`],
  uniqueItems: ["array", (value, unique) => !unique || new Set(value.map(canonical)).size === value.length, () => "have no item twice"],
};

// A pattern in another language's dialect cannot be checked here, and must not block the reviewer.
function matches(value, pattern) {
  try {
    return new RegExp(pattern, "u").test(value);
  } catch {
    return true;
  }
}

function* faults(value, schema, root, path) {
  const name = path.length ? `“${path.join(".")}”` : "The answer";
  if (schema === false) yield `${name} is not allowed by the schema.`;
  if (!isObject(schema)) return;
  for (const [keyword, [type, meets, demand]] of Object.entries(RULES)) {
    const applies = keyword in schema && (!type || TYPES[type](value));
    if (applies && !meets(value, schema[keyword])) yield `${name} must ${demand(schema[keyword])}.`;
  }
  const referred = schema.$ref && steps(schema.$ref).reduce((part, step) => part?.[decodeURIComponent(step)], root);
  for (const each of [referred, ...(schema.allOf ?? [])]) yield* faults(value, each, root, path);
  for (const forms of [schema.anyOf, schema.oneOf].filter(Boolean)) {
    const each = forms.map((form) => faults(value, form, root, path).next().value);
    if (each.every(Boolean)) yield `${name} fits none of its forms. ${each[0]}`;
  }
  if (Array.isArray(value)) {
    for (const [at, each] of value.entries()) yield* faults(each, schema.prefixItems?.[at] ?? schema.items, root, [...path, at]);
  } else if (isObject(value)) {
    for (const key of schema.required ?? []) if (!Object.hasOwn(value, key)) yield `“${[...path, key].join(".")}” is missing.`;
    for (const [key, each] of Object.entries(value)) {
      const patterned = Object.entries(schema.patternProperties ?? {}).find(([pattern]) => matches(key, pattern))?.[1];
      const own = Object.hasOwn(schema.properties ?? {}, key) ? schema.properties[key] : patterned;
      yield* faults(each, own ?? schema.additionalProperties, root, [...path, key]);
    }
  }
}
