// An answer as a list of its parts. A claim has its confidence, its problem, and the source's words for it.

import { element, meter } from "./dom.js";
import { parsed } from "./json.js";
import { callParts, fieldParts } from "./parts.js";
import { markdown, marked, markedSlice } from "./text.js";

const PROBLEMS = {
  contradicted: ["bad", "The source says otherwise"],
  unsupported: ["weak", "No source says this"],
  uncertain: ["weak", "The model is unsure"],
};
const UNSCORED = { no_claim: "no claim", declines: "declines" };
// A field's quotation has this many characters on each side.
const AROUND = 60;

// `view` has the `threshold`, and may have the `weakest` part, `markOf` a part, and whether `quotesAll` fields.
export function claimList(item, parts, view) {
  const sentences = parts.filter((part) => part.span);
  const fields = parts.filter((part) => !part.span);
  const layout = markdown(item.draft);
  // Each row starts where the last one ended, so that nothing between two sentences is lost.
  const rows = sentences.map((part, at) => {
    const start = at === 0 ? 0 : sentences[at - 1].place.end;
    const end = at === sentences.length - 1 ? item.draft.length : part.place.end;
    return claimRow(part, stretch(item.draft, start, end, layout), view);
  });
  const isOnlyJson = fields.length > 0 && !item.draft_tool_calls && parsed(item.draft) !== undefined;
  const lists = [...Map.groupBy(fields, (part) => part.call).values()];
  return [
    rows.length > 0 && element("ol.claims", rows),
    !rows.length && !isOnlyJson && item.draft && stretch(item.draft, 0, item.draft.length, layout),
    !item.draft && !fields.length && element("p.muted", "The model wrote nothing."),
    lists.map((own) => element("ol.claims.fields", own.map((part) => claimRow(part, valueOf(part), view)))),
    item.cut_off && element("p.cut", "Cut off here: the model reached its token limit."),
  ];
}

// One part by itself.
export function oneClaim(item, part, view) {
  if (!part.span) return element("ol.claims.fields", claimRow(part, valueOf(part), view));
  return element("ol.claims", claimRow(part, stretch(item.draft, part.place.start, part.place.end, markdown(item.draft)), view));
}

// A call that has no confidences: an earlier one of the conversation, or a reviewer's.
export const callList = (call) => unscoredList(callParts([call]));

// A reviewer's correction, by its fields if it is JSON.
export function correctionView(answer) {
  const value = parsed(answer);
  return value instanceof Object ? unscoredList(fieldParts(value)) : marked(answer, []);
}

const unscoredList = (parts) => element("ol.claims.fields", parts.map((part) => claimRow(part, valueOf(part), { threshold: null })));

// Only the line breaks and the space that part it from the row before are dropped.
function stretch(text, start, end, layout) {
  const [gap] = /^\s*\n|^ ?/.exec(text.slice(start, end));
  return markedSlice(text, start + gap.length, start + text.slice(start, end).trimEnd().length, layout);
}

function valueOf({ text, isName }) {
  if (!text) return element("p.text.muted", text === null ? "left out" : "empty");
  return element("p.text", { dir: "auto" }, isName ? element("code", text) : text);
}

// The server names a problem at its own threshold, and the playground tries others.
function problemOf({ confidence, problem }, threshold) {
  if (confidence === null || threshold === null) return problem;
  return confidence < threshold ? (problem ?? "uncertain") : null;
}

function claimRow(part, said, { threshold, weakest, markOf, quotesAll }) {
  const problem = PROBLEMS[problemOf(part, threshold)];
  const isQuoted = part.support && (part.span || problem || part === weakest || quotesAll);
  const score = part.confidence === null ? UNSCORED[part.kind] && element("span.muted", UNSCORED[part.kind]) : meter(part.confidence, threshold);
  const row = element(
    `li.claim.${problem?.[0] ?? ""}`,
    part.name && element("bdi.name", part.name),
    said,
    element("div.about", score, markOf?.(part)),
    (problem || isQuoted) && element("div.evidence", problem && element("b.problem", problem[1]), isQuoted && quotation(part)),
  );
  row.classList.toggle("weakest", part === weakest);
  row.classList.toggle("unscored", part.kind !== "claim");
  return row;
}

// Where a field's source has its very value, that stands out.
function quotation({ span, text, support: { source, start, end } }) {
  const words = source.text.slice(start, end);
  const at = span || !text ? -1 : words.indexOf(text);
  const quoted = element("mark.is-support", at < 0 ? words : [words.slice(0, at), element("b", text), words.slice(at + text.length)]);
  if (span || end - start > AROUND) return element("blockquote", { dir: "auto" }, quoted);
  const before = source.text.slice(Math.max(0, start - AROUND - 1), start).split("\n").at(-1);
  const after = source.text.slice(end, end + AROUND + 1).split("\n")[0];
  const lead = before.length > AROUND ? `… ${before.replace(/^\S{0,20}\s/, "")}` : before;
  const tail = after.length > AROUND ? `${after.replace(/\s\S{0,20}$/, "")} …` : after;
  return element("blockquote", { dir: "auto" }, lead, quoted, tail);
}
