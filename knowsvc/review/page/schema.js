// What a request's JSON Schema says of a value, and of each place in it. The server checks a correction again.

import { canonical, isObject, steps } from "./json.js";

// A schema can refer to itself.
const MOST_BRANCHES = 200;
const FEW_VALUES = new Map([["boolean", [true, false]], ["null", [null]]]);

// Nothing, for a reference that cannot be read.
function referred(root, reference) {
  try {
    return steps(reference).reduce((part, step) => part?.[decodeURIComponent(step)], root);
  } catch {
    return undefined;
  }
}

// The parts of a root schema that apply at one place, with those that they refer to or are a union of.
export class Schema {
  constructor(root, parts) {
    this.root = root;
    this.branches = parts.filter(isObject);
    for (const branch of this.branches) {
      const inner = [branch.$ref && referred(root, branch.$ref), branch.anyOf, branch.oneOf, branch.allOf].flat();
      const fresh = inner.filter((each) => isObject(each) && !this.branches.includes(each));
      this.branches.push(...fresh.slice(0, Math.max(0, MOST_BRANCHES - this.branches.length)));
    }
  }

  child(step) {
    const of = (branch) => (typeof step === "number" ? (branch.prefixItems?.[step] ?? branch.items) : (branch.properties?.[step] ?? branch.additionalProperties));
    return new Schema(this.root, this.branches.map(of));
  }

  // An object's own names, then those that it leaves out. Of a union, the first member that has all of its own counts.
  namesFor(object) {
    const own = Object.keys(object);
    const listed = this.#all("properties").filter(isObject).map(Object.keys);
    const fitting = listed.find((names) => own.every((name) => names.includes(name))) ?? (listed.length === 1 ? listed[0] : []);
    return [...new Set([...own, ...fitting])];
  }

  requires(name) {
    return this.#all("required").flat().includes(name);
  }

  allows(type) {
    const types = this.#all("type").flat();
    return !types.length || types.includes(type) || (type === "number" && types.includes("integer"));
  }

  // Every value that it allows, if those can be listed.
  get choices() {
    const values = [];
    for (const branch of this.branches) {
      if (Array.isArray(branch.enum)) values.push(...branch.enum);
      else if ("const" in branch) values.push(branch.const);
      else for (const type of [branch.type ?? []].flat()) values.push(...(FEW_VALUES.get(type) ?? [undefined]));
    }
    return values.length > 0 && !values.includes(undefined) ? values : null;
  }

  get description() {
    return this.#all("description").join(" ");
  }

  #all(keyword) {
    return this.branches.filter((branch) => keyword in branch).map((branch) => branch[keyword]);
  }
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

// A day that its month lacks is read as a later one, or as none.
const isDate = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && Boolean(new Date(text).toJSON()?.startsWith(text));
const isTime = (text) => /^([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$/i.test(text);
const FORMATS = {
  date: [isDate, "a real date, as YYYY-MM-DD"],
  time: [isTime, "a time with its zone, as 14:30:00Z"],
  "date-time": [(text) => isDate(text.slice(0, 10)) && /t/i.test(text[10] ?? "") && isTime(text.slice(11)), "a date and a time, as 2024-12-31T14:30:00Z"],
  email: [(text) => /^.+@[^@\s]+$/.test(text), "an e-mail address"],
  uri: [(text) => URL.canParse(text), "a whole address, with its scheme"],
  uuid: [(text) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text), "a UUID"],
};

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
  format: ["string", (value, format) => FORMATS[format]?.[0](value) ?? true, (format) => `be ${FORMATS[format][1]}`],
  minItems: ["array", (value, limit) => value.length >= limit, (limit) => `have ${limit} or more items`],
  maxItems: ["array", (value, limit) => value.length <= limit, (limit) => `have ${limit} or fewer items`],
  uniqueItems: ["array", (value, unique) => !unique || new Set(value.map(canonical)).size === value.length, () => "have no item twice"],
};

// A pattern in another language's dialect cannot be checked here, and must not block the reviewer.
export function matches(value, pattern) {
  try {
    return new RegExp(pattern, "u").test(value);
  } catch {
    return true;
  }
}

// `applied` holds the schemas that this very value is already being held against.
function* faults(value, schema, root, path, applied = []) {
  const name = path.length ? `“${path.join(".")}”` : "The answer";
  if (schema === false) yield `${name} is not allowed by the schema.`;
  if (!isObject(schema) || applied.includes(schema)) return;
  const against = (other) => faults(value, other, root, path, [...applied, schema]);
  for (const [keyword, [type, meets, demand]] of Object.entries(RULES)) {
    const applies = keyword in schema && (!type || TYPES[type](value));
    if (applies && !meets(value, schema[keyword])) yield `${name} must ${demand(schema[keyword])}.`;
  }
  for (const each of [schema.$ref && referred(root, schema.$ref), ...(schema.allOf ?? [])]) yield* against(each);
  for (const forms of [schema.anyOf, schema.oneOf].filter(Boolean)) {
    const each = forms.map((form) => against(form).next().value);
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
