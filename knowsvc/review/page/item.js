// One item: the question and the draft first, then what the draft rests on, and the rest folded.

import { answerBody, callForm, evidence, optionList, REASONS } from "./answer.js";
import { capitalised, count, duration, element, meter } from "./dom.js";
import { written } from "./json.js";
import { partsOf, questionOf, sourcesOf, verdictOf, weakestOf } from "./parts.js";
import { markdown, marked } from "./text.js";

export const KINDS = { review: "Someone is waiting", audit: "Random audit", escalation: "Escalated" };
// The characters from which a text is folded. The question must leave room for the draft.
const [LONG_QUESTION, LONG_SOURCE] = [700, 2500];
const SURE = 0.95;
const ROLES = { tool: "A tool's result", system: "Instructions", developer: "Instructions" };

export function itemFacts(item) {
  const facts = { ...(item.profile !== "default" && { profile: item.profile }), ...(item.user && { user: item.user }) };
  const chips = [...Object.entries(facts), ...Object.entries(item.metadata ?? {})].map(([name, value]) =>
    element("span.chip", { title: written(value) }, element("span.muted", name), " ", element("bdi", written(value))),
  );
  const kind = item.status !== "resolved" && element(`span.tag.${item.kind}`, KINDS[item.kind]);
  const age = element("span.age.muted", `Asked ${duration(Date.now() / 1000 - item.created)} ago`);
  return element("div.facts", kind, chips, age);
}

// `controls` go under the draft.
export function itemView(item, controls) {
  const sources = sourcesOf(item);
  const parts = partsOf(item, sources);
  const weakest = weakestOf(parts);
  const question = sources.find(({ message }) => message === questionOf(item));
  const supportedBy = (source) => parts.filter((part) => part.support?.source === source);
  const card = (source) => sourceCard(source, supportedBy(source), weakest, source === question ? LONG_QUESTION : LONG_SOURCE);
  const others = sources.filter((source) => source !== question);

  const restsOnText = verdictOf(item).task !== "recall";
  const matters = (source, at) =>
    supportedBy(source).length > 0 ||
    sources.indexOf(source) >= sources.indexOf(question) - 1 ||
    (at === 0 && source.message.role !== "user" && (restsOnText || source.text.length < 300));
  const [shown, folded] = [others.filter(matters), others.filter((source, at) => !matters(source, at))];
  const earlier = folded.length > 0 && element("details", element("summary", count(folded.length, "earlier message")), folded.map(card));

  const asked = card(question);
  asked.classList.add("question");
  const context = others.length > 0 && element("aside", { ariaLabel: "The rest of the conversation" }, shown.map(card), earlier);
  return element("div.item", element("div.lead", asked, draftCard(item, parts, weakest)), context, controls);
}

function draftCard(item, parts, weakest) {
  const { task, threshold = null, reason, options } = verdictOf(item);
  const isTelling = weakest?.confidence < SURE && reason !== "model_declined" && (parts.length > 1 || task === "grounded");
  const title = item.draft_tool_calls ? "The model wants to call a tool" : item.kind === "review" ? "The model's draft" : "The model's answer";
  return element(
    "section.card.draft",
    element("header", element("h2", title), element("span.confidence", confidence(item.knowledge))),
    element("div.answer", answerBody(item, parts, (part) => isTelling && part === weakest && "is-weak", threshold)),
    REASONS[reason] && element("p.why.muted", REASONS[reason]),
    isTelling && why(weakest, task, threshold),
    optionList(options),
  );
}

function why(weakest, task, threshold) {
  const title = weakest.place ? "The weakest sentence" : ["The most doubtful field: ", element("bdi", weakest.name)];
  return element("div.why", element("header", element("h3", title), meter(weakest.confidence, threshold)), evidence(weakest, task));
}

function confidence(knowledge) {
  if (!knowledge) return element("span.muted", "Its confidence is hidden until you decide");
  if (knowledge.confidence === null) return element("span.muted", "Not scored");
  return [meter(knowledge.confidence, knowledge.threshold), element("span.muted", knowledge.calibrated ? " confident" : " confident, not calibrated")];
}

function sourceCard({ message, document, text }, supported, weakest, foldFrom) {
  const marks = supported.map((part) => ({ ...part.support, name: part === weakest ? "is-support" : "is-used" }));
  const title = document ? ["Document", document.title && `: ${written(document.title)}`] : (ROLES[message.role] ?? capitalised(message.role));
  const attached = Array.isArray(message?.content) ? message.content.filter((part) => part.type !== "text") : [];
  return element(
    "section.card",
    element("h2", title),
    text && marked(text, message?.role === "assistant" ? markdown(text) : marks, foldFrom),
    attached.map((part) => element("p.muted", `Attached, and not shown here: ${part.type}`)),
    message?.tool_calls?.map(callForm),
  );
}
