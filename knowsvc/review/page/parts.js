// The parts of an answer, its sentences or its fields, each with its confidence and the text that it rests on.
// These take an item of the queue, or anything with an item's `messages`, `draft` and `knowledge`.

import { leaves, parsed, schemaOf, steps, written } from "./json.js";
import { range } from "./text.js";

export const verdictOf = (item) => item.knowledge ?? item.blind ?? {};

// As the server joins a message's parts, since its offsets count into that text.
export function textOf({ content }) {
  if (!Array.isArray(content)) return content ?? "";
  return content.filter((part) => part.type === "text").map((part) => part.text).join("\n");
}

export const questionOf = (item) => item.messages.findLast((message) => message.role === "user") ?? item.messages.at(-1);

// The question in a line. It often comes after its context, so a long one gives its end.
export function gistOf(item) {
  const text = textOf(questionOf(item)).trim();
  return text.length > 200 ? `… ${text.slice(-90).replace(/^\S*\s/, "")}` : text;
}

// Every message and document, as `{text, message}` or `{text, document}`.
export function sourcesOf(item) {
  const longest = (document) => Object.values(document).filter((each) => typeof each === "string").sort((a, b) => b.length - a.length)[0];
  const documents = [item.documents].flat().filter((document) => document?.constructor === Object);
  return [
    ...item.messages.map((message) => ({ message, text: textOf(message) })),
    ...documents.map((document) => ({ document, text: typeof document.text === "string" ? document.text : (longest(document) ?? "") })),
  ];
}

// Each has `confidence`, which may be null, and `support`: a range of `source`, or null.
export function partsOf(item, sources) {
  const calls = item.draft_tool_calls?.map(({ function: { name, arguments: text } }) => ({ name, arguments: parsed(text) ?? text }));
  const value = calls ?? (schemaOf(item) ? parsed(item.draft) : undefined);
  if (value !== undefined) return fields(value, verdictOf(item).fields ?? [], sources, Boolean(calls));
  return (verdictOf(item).sentences ?? []).map(({ text, kind = "claim", confidence, support, ...place }) => {
    const source = support && sources[support.message ?? item.messages.length + support.document];
    return { text, kind, confidence, place: range(item.draft, place), support: source ? { ...range(source.text, support), source } : null };
  });
}

// Nothing is weakest where the confidences are hidden.
export function weakestOf(parts) {
  const scored = parts.filter((part) => part.confidence !== null);
  const weaker = (one, other) => one.confidence - other.confidence || Boolean(one.support) - Boolean(other.support);
  return scored.sort(weaker)[0] ?? null;
}

// Every leaf is listed, scored or not, and so is a scored property that the answer left out.
function fields(value, scored, sources, areCalls) {
  const confidences = new Map(scored.map(({ path, confidence }) => [path, confidence]));
  const values = new Map(leaves(value).map((leaf) => [leaf.path, leaf.value]));
  return [...new Set([...values.keys(), ...confidences.keys()])].map((path) => {
    const [call, role, ...within] = steps(path);
    const isName = areCalls && role === "name";
    const value = values.get(path);
    const isQuotable = !isName && (typeof value === "string" || Boolean(value?.rawJSON) || typeof value === "number");
    return {
      path,
      call: areCalls ? Number(call) : null,
      isName,
      isQuotable,
      name: isName ? "Tool" : (areCalls ? within : steps(path)).join(" › ") || (areCalls ? "Arguments" : "Value"),
      text: values.has(path) ? written(value) : null,
      confidence: confidences.get(path) ?? null,
      support: isQuotable ? found(written(value), sources) : null,
    };
  });
}

// The latest place where the user, the system or a tool has these very words.
function found(text, sources) {
  if (!text.trim() || text.length > 1000) return null;
  const escaped = text.trim().replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const pattern = new RegExp(`(?<![0-9a-z])${escaped}(?![0-9a-z])`, "i");
  for (const source of sources.toReversed().filter(({ message }) => message?.role !== "assistant")) {
    const match = pattern.exec(source.text);
    if (match) return { source, start: match.index, end: match.index + match[0].length };
  }
  return null;
}
