// The form for a correction: words, JSON that is checked against the request's schema, or a call's arguments.

import { button, element, fill } from "./dom.js";
import { canonical, complaint, isObject, parsed, schemaOf, written } from "./json.js";

// `onSend` gets the decision. The form keeps what is typed for as long as it is kept itself.
export function editor(item, onSend, onCancel) {
  const [text, calls] = [textEditor(item), item.tools?.length && (item.tool_calls ?? item.draft_tool_calls) && callsEditor(item)];
  const body = element("div");
  const problem = element("p.complaint", { role: "alert" });
  const other = calls && button("plain", "", () => use(active === text ? calls : text).focus());
  const send = element("button.primary", "Send", element("kbd", { ariaHidden: "true" }, "Ctrl ↵"));
  const form = element("form.card.editor", { noValidate: true }, body, problem, element("div.actions", send, button("", "Cancel", onCancel, "Esc"), other));
  let active;

  function use(part) {
    active = part;
    fill(body, part.node);
    problem.textContent = "";
    if (other) other.textContent = part === text ? "Correct the call instead" : "Reply in words instead";
    return part;
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    const { fault, decision } = active.read();
    problem.textContent = fault ?? "";
    fault ? problem.scrollIntoView({ block: "nearest" }) : onSend(decision);
  };
  form.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") onCancel();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  use(calls || text);
  return { form, focus: (typed) => active.focus(typed) };
}

function textEditor(item) {
  const schema = schemaOf(item);
  const tidied = (text) => (schema && parsed(text) !== undefined ? JSON.stringify(parsed(text), null, 2) : text);
  const area = element(schema ? "textarea.mono" : "textarea", { dir: "auto", spellcheck: !schema, value: tidied(item.answer ?? item.draft) });
  // A text area changes line ends, so the draft is compared as one would hold it.
  const draft = element("textarea", { value: tidied(item.draft) }).value;
  let isFresh = true;

  function faultOf(answer) {
    const labels = item.structured_outputs?.choice;
    if (labels && !labels.includes(answer)) return `The answer must be one of: ${labels.join(", ")}.`;
    return schema && complaint(answer, schema);
  }

  return {
    node: element("label", schema ? "The right answer, as JSON" : "The right answer", area),
    focus(typed) {
      area.focus();
      if (isFresh && !schema) area.select();
      if (typed && !schema) area.setRangeText(typed, area.selectionStart, area.selectionEnd, "end");
      isFresh = false;
    },
    read() {
      const answer = area.value;
      const fault = answer.trim() ? faultOf(answer) : "Write an answer, or cancel and choose Wrong.";
      return { fault, decision: answer === draft && !item.draft_tool_calls ? { correct: true } : { correct: false, answer } };
    },
  };
}

function callsEditor(item) {
  const tools = item.tools.map((tool) => tool.function).filter(Boolean);
  const each = (item.tool_calls ?? item.draft_tool_calls).map((call) => callEditor(call.function, tools));
  const node = element("div", each.map((call) => call.node));
  const essence = (calls) => canonical(calls?.map(({ function: made }) => [made.name, parsed(made.arguments)]));
  return {
    node,
    focus: () => (node.querySelector("textarea") ?? node.querySelector("select")).focus(),
    read() {
      const calls = each.map((call) => call.read());
      const tool_calls = calls.map(({ made }) => ({ function: made }));
      const decision = essence(tool_calls) === essence(item.draft_tool_calls) ? { correct: true } : { correct: false, tool_calls };
      return { fault: calls.find((call) => call.fault)?.fault, decision };
    },
  };
}

// An argument that is left empty is left out. One that is no string is read as JSON.
function callEditor(call, tools) {
  const given = isObject(parsed(call.arguments)) ? parsed(call.arguments) : {};
  const select = element("select", tools.map(({ name }) => new Option(name, name, false, name === call.name)));
  const schema = () => tools.find(({ name }) => name === select.value)?.parameters ?? {};
  const list = element("div");
  let inputs;

  function draw() {
    const names = new Set([...Object.keys(schema().properties ?? {}), ...(select.value === call.name ? Object.keys(given) : [])]);
    inputs = [...names].map((name) => [name, element("textarea.line", { rows: 1, dir: "auto", value: Object.hasOwn(given, name) ? written(given[name]) : "" })]);
    const hint = (name) => element("span.muted", ` ${schema().properties?.[name]?.description ?? ""}`);
    fill(list, inputs.map(([name, input]) => element("label", name, hint(name), input)));
  }

  function valueOf(name, text) {
    if (Object.hasOwn(given, name) && text === written(given[name]) && !complaint(JSON.stringify(given[name]), property(name))) return given[name];
    const isText = !complaint(JSON.stringify(text), property(name)) && (property(name).type || typeof given[name] === "string");
    return isText || parsed(text) === undefined ? text : parsed(text);
  }

  const property = (name) => ({ $defs: schema().$defs, ...schema().properties?.[name] });
  select.onchange = draw;
  draw();
  return {
    node: element("fieldset", element("label", "Tool", select), list),
    read() {
      const filled = inputs.filter(([name, input]) => input.value || given[name] === "");
      const text = JSON.stringify(Object.fromEntries(filled.map(([name, input]) => [name, valueOf(name, input.value)])));
      return { fault: complaint(text, schema()), made: { name: select.value, arguments: text } };
    },
  };
}
