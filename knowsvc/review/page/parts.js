// The parts of an answer, its sentences and its fields, each with its confidence and the text that it rests on.
// These take an item of the queue, or anything with an item's `messages`, `draft` and `knowledge`.

import { jsonIn, leaves, parsed, steps, typeOf, written } from "./json.js";
import { range } from "./text.js";

// In an answer with more fields, the sources are not searched for each.
const MOST_SEARCHED = 200;

export const verdictOf = (item) => item.knowledge ?? item.blind ?? {};

// As the server joins a message's parts, since its offsets count into that text.
export function textOf({ content }) {
  if (!Array.isArray(content)) return content ?? "";
  return content.filter((part) => part.type === "text").map((part) => part.text).join("\n");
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

// The schema of the JSON that the answer must be, or null. Its request spells that out, or had it judged by its fields.
export function schemaOf(item) {
  const { response_format: format, structured_outputs: grammar } = item;
  if (format?.type === "json_schema") return format.json_schema?.schema ?? {};
  if (grammar?.json) return (typeof grammar.json === "string" ? parsed(grammar.json) : grammar.json) ?? {};
  const hasFields = verdictOf(item).fields && !item.tools?.length;
  return format?.type === "json_object" || grammar?.json_object || hasFields ? { type: ["object", "array"] } : null;
}

// A sentence has its `span` as the server counts, and its `place` in the draft. A field has a `path` and a `name`.
// Each has a `kind`; a `confidence` and a `problem`, which may be null; and `support`: a range of a `source`, or null.
// One that `isJudged` is in the verdict, and so can be marked.
export function partsOf(item) {
  const sources = sourcesOf(item);
  const { sentences = [], fields = [] } = verdictOf(item);
  const judged = ({ kind = "claim", confidence, problem = null, support }) => {
    const index = support && (support.message ?? item.messages.length + support.document);
    const source = support && sources[index];
    return { kind, confidence, problem, isJudged: true, support: source ? { ...range(source.text, support), source, index } : null };
  };
  const sentence = (each) => ({ ...judged(each), text: each.text, span: [each.start, each.end], place: range(item.draft, each) });
  const scored = new Map(fields.map((each) => [each.path, judged(each)]));
  if (item.draft_tool_calls) return [...sentences.map(sentence), ...callParts(item.draft_tool_calls, scored, sources)];
  const value = schemaOf(item) ? jsonIn(item.draft) : undefined;
  return value === undefined ? sentences.map(sentence) : fieldParts(value, scored, sources);
}

// Nothing is weakest where the confidences are hidden.
export function weakestOf(parts) {
  const scored = parts.filter((part) => part.confidence !== null);
  const weaker = (one, other) => one.confidence - other.confidence || Boolean(one.support) - Boolean(other.support);
  return scored.sort(weaker)[0] ?? null;
}

export function callParts(calls, scored, sources) {
  const value = calls.map(({ function: { name, arguments: text } = {} }) => ({ name, arguments: parsed(text) ?? text ?? {} }));
  return fieldParts(value, scored, sources).map((part) => {
    const [call, role, ...within] = steps(part.path);
    if (role === "name") return { ...part, call: Number(call), name: "Tool", isName: true, support: null };
    return { ...part, call: Number(call), name: within.join(" › ") || "Arguments" };
  });
}

// Every leaf is listed, scored or not, and so is a scored property that the answer left out.
export function fieldParts(value, scored = new Map(), sources = []) {
  const values = new Map(leaves(value).map((leaf) => [leaf.path, leaf.value]));
  return [...new Set([...values.keys(), ...scored.keys()])].map((path) => {
    const own = scored.get(path) ?? { kind: "claim", confidence: null, problem: null, isJudged: false, support: null };
    const text = values.has(path) ? written(values.get(path)) : null;
    const isQuotable = ["string", "number"].includes(typeOf(values.get(path))) && values.size <= MOST_SEARCHED;
    const support = own.support ?? (isQuotable ? found(text, sources) : null);
    return { ...own, path, name: steps(path).join(" › ") || "Value", text, support };
  });
}

// Where the verdict names no source: the latest place where the user, the system or a tool has these very words.
function found(text, sources) {
  if (!text.trim() || text.length > 1000) return null;
  const escaped = text.trim().replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const pattern = new RegExp(`(?<![0-9a-z])${escaped}(?![0-9a-z])`, "i");
  const index = sources.findLastIndex((source) => source.message?.role !== "assistant" && pattern.test(source.text));
  if (index < 0) return null;
  const match = pattern.exec(sources[index].text);
  return { source: sources[index], index, start: match.index, end: match.index + match[0].length };
}
