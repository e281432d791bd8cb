// The editor of a correction: words, a label, JSON that is checked against the request's schema, or calls.
// Each of those is a mode, with its `node`, the `offer` on the button that leads to it, `focus` and `read`.

import { button, element, fill, say } from "./dom.js";
import { valueForm } from "./form.js";
import { canonical, isObject, jsonIn, leaves, parsed } from "./json.js";
import { holdsCtrl, SHORTCUTS } from "./keys.js";
import { schemaOf, verdictOf } from "./parts.js";
import { complaint, matches } from "./schema.js";

const UNCHANGED = "This is still the draft. Change it, or cancel and accept it.";
// More fields than this are easier to correct as text.
const MOST_INPUTS = 200;

// It keeps what is typed for as long as it is kept itself.
export class Editor {
  #body = element("div");
  #problem = element("p.complaint", { role: "alert" });
  #other = button("plain", "", () => this.#use(this.#otherMode).focus(null));
  #modes;
  #mode;
  #hasOpened = false;

  constructor(item, { send, cancel }) {
    this.send = button("primary", "Send", send, SHORTCUTS.accept);
    const actions = element("div.actions", this.send, button("", "Cancel", cancel, SHORTCUTS.cancel), this.#other);
    this.node = element("div.card.editor", { role: "group", ariaLabel: "Your correction" }, this.#body, element("footer", this.#problem, actions));
    this.node.onkeydown = (event) => {
      const sends = event.key === "Enter" && holdsCtrl(event);
      if (event.isComposing || !(sends || event.key === "Escape")) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.repeat) return;
      if (sends) send();
      else cancel();
    };
    this.#modes = modesOf(item);
    this.#use(this.#modes[0]);
  }

  // Where words will do, typed letters are not given to a list.
  focus(part, isTyping) {
    if (isTyping && !this.#hasOpened && this.#mode.isList && this.#otherMode) this.#use(this.#otherMode);
    this.#hasOpened = true;
    this.#mode.focus(part);
  }

  // The correction, or null once the editor has said what is wrong with it.
  read() {
    const { fault, ...correction } = this.#mode.read();
    say(this.#problem, fault || "");
    return fault ? null : correction;
  }

  get #otherMode() {
    return this.#modes.find((mode) => mode !== this.#mode);
  }

  #use(mode) {
    this.#mode = mode;
    fill(this.#body, mode.node);
    say(this.#problem, "");
    this.#other.hidden = !this.#otherMode;
    say(this.#other, this.#otherMode?.offer ?? "");
    return mode;
  }
}

function modesOf(item) {
  const calls = item.tool_calls ?? item.draft_tool_calls;
  const others = answerModes(item);
  return calls && item.tools?.length ? [callsMode(item, calls), others[0]] : others;
}

function answerModes(item) {
  const schema = schemaOf(item);
  if (schema) {
    const value = jsonIn(item.answer ?? item.draft);
    if (!(value instanceof Object) || leaves(value).length > MOST_INPUTS) return [jsonMode(item, schema, () => value)];
    const fields = fieldsMode(item, schema, value);
    return [fields, jsonMode(item, schema, fields.value)];
  }
  const choices = item.structured_outputs?.choice;
  if (Array.isArray(choices)) return [labelMode(item, choices.map(String))];
  const options = verdictOf(item).options?.map(({ label }) => label) ?? [];
  return options.length > 0 ? [labelMode(item, options), wordsMode(item)] : [wordsMode(item)];
}

function wordsMode(item) {
  const area = element("textarea", { dir: "auto", value: item.answer ?? item.draft });
  // A text area changes line ends, so other texts are compared as one would hold them.
  const held = (value) => element("textarea", { value }).value;
  const pattern = item.structured_outputs?.regex;
  let isFresh = true;

  function faultOf(answer) {
    if (!answer.trim()) return "Write an answer, or cancel and choose Wrong.";
    if (answer === held(item.draft) && !item.draft_tool_calls) return UNCHANGED;
    return pattern && !matches(answer, `^(?:${pattern})$`) && `The answer must match ${pattern}`;
  }

  return {
    node: element("label", "The right answer", area),
    offer: "Reply in words instead",
    focus(part) {
      area.focus();
      const at = part?.span ? area.value.indexOf(held(part.text)) : -1;
      if (isFresh && at >= 0) area.setSelectionRange(at, at + held(part.text).length);
      else if (isFresh) area.select();
      isFresh = false;
    },
    read: () => ({ fault: faultOf(area.value), reply: { answer: area.value } }),
  };
}

// Nothing is picked at first, so that no label is sent by default.
function labelMode(item, labels) {
  const select = element("select", new Option("Choose…", ""), labels.map((label) => new Option(label, label)));
  const faultOf = (answer) => (answer ? answer === item.draft && UNCHANGED : "Choose a label, or cancel and choose Wrong.");
  return {
    node: element("label", "The right label", select),
    offer: "Pick a label instead",
    isList: true,
    focus: () => select.focus(),
    read: () => ({ fault: faultOf(select.value), reply: { answer: select.value } }),
  };
}

function jsonFault(item, schema, answer) {
  const fault = complaint(answer, schema);
  if (fault) return fault;
  const isSame = canonical(parsed(answer)) === canonical(parsed(item.draft));
  return isSame && !item.draft_tool_calls && UNCHANGED;
}

// Until it is edited, its text follows `current`, the value that the form has.
function jsonMode(item, schema, current) {
  const text = () => (current() === undefined ? (item.answer ?? item.draft) : JSON.stringify(current(), null, 2));
  const area = element("textarea.mono", { spellcheck: false });
  let isEdited = false;
  area.oninput = () => (isEdited = true);
  return {
    node: element("label", "The right answer, as JSON", area),
    offer: "Edit as JSON",
    focus() {
      if (!isEdited) area.value = text();
      area.focus();
    },
    read: () => ({ fault: jsonFault(item, schema, area.value), reply: { answer: area.value } }),
  };
}

function fieldsMode(item, schema, value) {
  const form = valueForm(value, schema, "");
  return {
    node: form.node,
    offer: "Correct the fields instead",
    value: form.value,
    focus: (part) => form.focus(part?.path),
    read() {
      const answer = JSON.stringify(form.value());
      const changedPaths = item.answer && !item.correct ? [] : form.changedPaths();
      return { fault: jsonFault(item, schema, answer), reply: { answer }, changedPaths };
    },
  };
}

function callsMode(item, calls) {
  const tools = item.tools.map((tool) => tool.function).filter(Boolean);
  const forms = calls.map((call, at) => callForm(call.function, tools, `/${at}`));
  const essence = (each) => canonical(each?.map(({ function: made }) => [made.name, parsed(made.arguments)]));
  return {
    node: element("div", forms.map((form) => form.node)),
    offer: "Correct the call instead",
    focus: (part) => forms[part?.call ?? 0]?.focus(part?.path),
    read() {
      const read = forms.map((form) => form.read());
      const made = read.map((each) => ({ function: each.made }));
      const isSame = essence(made) === essence(item.draft_tool_calls);
      const fault = read.find((each) => each.fault)?.fault ?? (isSame && UNCHANGED);
      const changedPaths = item.tool_calls && !item.correct ? [] : read.flatMap((each) => each.changedPaths);
      return { fault, reply: { tool_calls: made }, changedPaths };
    },
  };
}

function callForm(call, tools, path) {
  const select = element("select", tools.map(({ name }) => new Option(name, name, false, name === call.name)));
  const schema = () => tools.find(({ name }) => name === select.value)?.parameters ?? {};
  const place = element("div");
  let form;

  function draw() {
    const given = select.value === call.name ? parsed(call.arguments) : {};
    form = valueForm(isObject(given) ? given : {}, schema(), `${path}/arguments`);
    fill(place, form.node);
  }

  select.onchange = draw;
  draw();
  return {
    node: element("fieldset", element("label", "Tool", select), place),
    focus: (wanted) => (wanted === `${path}/name` || !place.querySelector("label") ? select.focus() : form.focus(wanted)),
    read() {
      const text = JSON.stringify(form.value());
      const changedPaths = select.value === call.name ? form.changedPaths() : [`${path}/name`];
      return { fault: complaint(text, schema()), made: { name: select.value, arguments: text }, changedPaths };
    },
  };
}
