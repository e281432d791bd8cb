// An answer, drawn: its text or its fields, why it is doubted, and its options.

import { element, meter } from "./dom.js";
import { leaves, parsed, steps, written } from "./json.js";
import { markdown, marked } from "./text.js";

const AROUND = 110;

export const REASONS = {
  empty_answer: "The model wrote nothing.",
  incomplete: "It is cut off, or breaks its schema.",
  logprobs_unavailable: "The engine gave no token probabilities, so it was not scored.",
  malformed_confidence: "The model's stated confidence could not be read.",
  meta_pass_failed: "The meta pass failed, so it was not scored.",
  meta_prompt_too_long: "The conversation is too long for the meta pass, so it was not scored.",
  model_declined: "The model declined to answer.",
  no_claim: "It claims nothing, so it has no confidence and is always delivered.",
  prompt_truncated: "The engine dropped part of the conversation, so it was not scored.",
  risk_not_certified: "No threshold is certified for the risk that was asked for.",
  samples_failed: "The further samples failed, so it was not scored.",
  too_many_fields: "It has too many fields to score.",
  tool_call: "Tool calls are not scored unless the request asks for that.",
};

// `markOf` gives a part's class, or nothing.
export function answerBody(item, parts, markOf, threshold) {
  const cut = item.cut_off && element("p.cut", "Cut off here: the model reached its token limit.");
  if (parts[0]?.path === undefined) {
    const marks = parts.filter(markOf).map((part) => ({ ...part.place, name: markOf(part) }));
    return [item.draft ? marked(item.draft, [...markdown(item.draft), ...marks]) : element("p.muted", "The model wrote nothing."), cut];
  }
  const row = (part) => fieldRow(part, markOf(part), part.confidence !== null && meter(part.confidence, threshold));
  const forms = [...Map.groupBy(parts, (part) => part.call).values()].map((own) => element("dl.fields", own.map(row)));
  return [item.draft_tool_calls && item.draft && marked(item.draft, markdown(item.draft)), forms, cut];
}

// A call that has no confidences: an earlier one of the conversation, or a reviewer's.
export function callForm({ function: { name, arguments: text } = {} }) {
  const named = ({ path, value }) => ({ name: steps(path).join(" › ") || "Arguments", text: written(value) });
  const parts = [{ name: "Tool", text: name, isName: true }, ...leaves(parsed(text) ?? text ?? {}).map(named)];
  return element("dl.fields", parts.map((part) => fieldRow(part)));
}

function fieldRow({ name, text, isName }, mark, confidence) {
  const value = text ? element(isName ? "code" : mark ? `mark.${mark}` : "span", text) : element("span.muted", text === null ? "left out" : "empty");
  return element("div", element("dt", name), element("dd", { dir: "auto" }, value), element("dd", confidence));
}

// What a part rests on, quoted with the words around it. Only an answer from passages can lack support.
export function evidence(part, task) {
  if (!part.support) {
    if (part.isQuotable) return element("p.unsupported", "The source does not have these words.");
    return task === "grounded" && element("p.unsupported", "No passage supports this sentence.");
  }
  const { source, start, end } = part.support;
  const [before, after] = [source.text.slice(0, start).split("\n").at(-1), source.text.slice(end).split("\n")[0]];
  const lead = before.length > AROUND ? `… ${before.slice(-AROUND).replace(/^\S*\s/, "")}` : before;
  const tail = after.length > AROUND ? `${after.slice(0, AROUND).replace(/\s\S*$/, "")} …` : after;
  return element("blockquote", { dir: "auto" }, lead, element("mark.is-support", source.text.slice(start, end)), tail);
}

export function optionList(options) {
  const row = ({ label, probability }) => element("li", element("span", { dir: "auto" }, label), probability !== null && meter(probability));
  return options?.length > 0 && element("div.why", element("h3", "Options"), element("ul.options", options.map(row)));
}
