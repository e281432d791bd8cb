// A JSON value as a form, with an input for each leaf. The schema says what a typed text means.

import { element } from "./dom.js";
import { canonical, isObject, parsed, pointer, steps, typeOf, written } from "./json.js";
import { Schema } from "./schema.js";

// `root` is the JSON Pointer of the value itself.
export function valueForm(value, schema, root) {
  const inputs = [];

  // Each returns the function that reads its value, which is undefined for one that is left out.
  function reader(given, own, path, isRequired) {
    if (Array.isArray(given)) return listReader(given, own, path);
    if (isObject(given) && (own.namesFor(given).length > 0 || path === root)) return objectReader(given, own, path, isRequired);
    const input = own.choices ? choiceInput(given, own.choices, isRequired) : textInput(given, own, isRequired);
    inputs.push({ ...input, given, path, description: own.description });
    return input.read;
  }

  // One more input takes a new item, and an item that is emptied goes.
  function listReader(given, own, path) {
    const readers = [...given, undefined].map((each, at) => reader(each, own.child(at), pointer(path, at), false));
    inputs.at(-1).description = "Add an item, if one is missing";
    return () => readers.map((read) => read()).filter((each) => each !== undefined);
  }

  function objectReader(given, own, path, isRequired) {
    const readers = own.namesFor(given).map((name) => {
      const member = Object.hasOwn(given, name) ? given[name] : undefined;
      return [name, reader(member, own.child(name), pointer(path, name), own.requires(name))];
    });
    const first = inputs.findIndex((input) => input.path.startsWith(`${path}/`));
    const members = inputs.slice(first);
    return () => {
      const isEmptied = members.every(({ node }) => !node.value) && members.some(isChanged);
      if (isEmptied && !isRequired) return undefined;
      return Object.fromEntries(readers.map(([name, read]) => [name, read()]).filter(([, each]) => each !== undefined));
    };
  }

  const isChanged = (input) => canonical(input.read()) !== canonical(input.given);
  const read = reader(value, new Schema(schema, [schema]), root, true);
  const row = ({ node, path, description }) => {
    const name = steps(path.slice(root.length)).join(" › ");
    return element("label", element("span", name, description && element("span.muted", ` ${description}`)), node);
  };
  return {
    node: element("div.form", inputs.map(row)),
    value: read,
    changedPaths: () => inputs.filter(isChanged).map((input) => input.path),
    focus: focusing(inputs),
  };
}

// The wanted input's text is selected the first time. After that, typing goes on where it stopped.
function focusing(inputs) {
  let last = null;
  for (const { node } of inputs) node.onfocus = () => (last = node);
  return (path) => {
    if (last) return last.focus();
    const { node } = inputs.find((input) => input.path === path) ?? inputs[0] ?? {};
    node?.focus({ preventScroll: true });
    node?.select?.();
    node?.scrollIntoView({ block: "center" });
  };
}

function choiceInput(given, choices, isRequired) {
  const values = [...choices];
  if (!isRequired || given === undefined) values.unshift(undefined);
  if (!values.some((each) => canonical(each) === canonical(given))) values.push(given);
  const option = (each) => {
    const isGiven = canonical(each) === canonical(given);
    return each === undefined ? new Option("Left out", "", false, isGiven) : new Option(written(each), canonical(each), false, isGiven);
  };
  const node = element("select", values.map(option));
  return { node, read: () => values[node.selectedIndex] };
}

function textInput(given, schema, isRequired) {
  const isBlank = given === undefined || given === null;
  const node = element("textarea.line", { rows: 1, dir: "auto", spellcheck: false, value: isBlank ? "" : written(given) });
  const shown = node.value;
  let emptied = undefined;
  if (isRequired) emptied = schema.allows("null") ? null : "";
  const blank = shown ? emptied : given;
  node.placeholder = blank === undefined ? "left out" : JSON.stringify(blank);

  function read() {
    const text = node.value;
    if (text === shown && (isBlank || schema.allows(typeOf(given)))) return given;
    if (!text) return emptied;
    const value = parsed(text);
    if (value === undefined || typeof value === "string" || !schema.allows(typeOf(value))) return text;
    // Where the schema takes either, a string stays one.
    return typeof given === "string" && schema.allows("string") && value !== null ? text : value;
  }

  return { node, read };
}
