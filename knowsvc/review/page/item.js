// One item: the question and the weakest claim first, then the draft, what it rests on, and the rest folded.

import { optionList, REASONS } from "./answer.js";
import { callList, claimList, oneClaim } from "./claims.js";
import { capitalised, count, duration, element, meter, prose } from "./dom.js";
import { written } from "./json.js";
import { schemaOf, sourcesOf, verdictOf, weakestOf } from "./parts.js";
import { clipped, excerptOf, questionOf } from "./question.js";
import { markdown, marked } from "./text.js";

const KINDS = { review: "Someone is waiting", audit: "Random audit", escalation: "Escalated" };
// In characters. A longer question is given in short, and in full among the sources. A longer source is folded.
const [LONG_QUESTION, LONG_SOURCE] = [260, 2500];
// So much is shown of an instruction, and of the turn that a question follows.
const GLIMPSE = 100;
// The facts above an item take no more characters than this. The others stand beside its sources.
const LONG_FACTS = 48;
const ROLES = { tool: "A tool's result", system: "Instructions", developer: "Instructions" };

// `markOf` gives what stands beside a part, and `controls` go under the draft.
export function itemView(item, parts, markOf, controls) {
  const [near, far] = factsOf(item);
  const weakest = parts.length > 1 && verdictOf(item).reason !== "model_declined" ? weakestOf(parts) : null;
  const view = { threshold: verdictOf(item).threshold ?? null, weakest, markOf };
  const [asked, context] = conversation(item, parts, weakestOf(parts));
  // The queue shows this where the claim's own row is out of sight.
  const first = weakest && element("section.card.first", { hidden: true }, element("h2", "The weakest claim"), oneClaim(item, weakest, view));
  const rest = [...context, far.length > 0 && factsCard(far)].filter(Boolean);
  const aside = rest.length > 0 && element("aside", { ariaLabel: "The rest of the request" }, rest);
  return [factsLine(item, near), element("div.item", element("div.lead", asked, first, draftCard(item, parts, view)), aside, controls)];
}

function factsOf(item) {
  const own = { ...(item.profile !== "default" && { profile: item.profile }), ...(item.user && { user: item.user }) };
  const [near, far] = [[], []];
  let room = LONG_FACTS;
  for (const [name, value] of [...Object.entries(own), ...Object.entries(item.metadata ?? {})]) {
    const length = name.length + written(value).length;
    (length <= room ? near : far).push([name, written(value)]);
    if (length <= room) room -= length;
  }
  return [near, far];
}

function factsLine(item, facts) {
  const chips = facts.map(([name, text]) => element("span.chip", element("span.muted", name), " ", element("bdi", text)));
  const kind = item.status !== "resolved" && element(`span.tag.${item.kind}`, KINDS[item.kind]);
  const age = element("span.age.muted", `Asked ${duration(Date.now() / 1000 - item.created)} ago`);
  return element("div.facts", kind, chips, age);
}

function factsCard(facts) {
  const rows = facts.map(([name, text]) => [element("dt", name), element("dd", { dir: "auto" }, text)]);
  return element("section.card.metadata", element("h2", "About the request"), element("dl", rows));
}

// The question's card, and the cards of the other sources.
function conversation(item, parts, weakest) {
  const sources = sourcesOf(item).map((source, index) => ({ ...source, index, supported: parts.filter((part) => part.support?.index === index) }));
  const question = sources.find(({ message }) => message === questionOf(item));
  const others = sources.filter((source) => source !== question);
  const restsOnText = verdictOf(item).task !== "recall";
  const matters = ({ supported, index, message, text }) =>
    supported.length > 0 || index >= question.index - 2 || (index === 0 && message.role !== "user" && (restsOnText || text.length < 300));
  const card = (source) => sourceCard(source, weakest);
  const folded = others.filter((source) => !matters(source));
  const earlier = folded.length > 0 && element("details", element("summary", count(folded.length, "earlier message")), folded.map(card));
  const context = [...others.filter(matters).map(card), earlier];

  let asked = card(question);
  if (question.text.length > LONG_QUESTION) {
    asked.firstChild.textContent = "The whole message";
    context.unshift(asked);
    // A document to extract from may have questions of its own, and its instruction comes first.
    const short = schemaOf(item) ? clipped(inOneLine(question.text), GLIMPSE) : excerptOf(question.text);
    asked = element("section.card", element("h2", "From a longer message"), marked(short, []));
  }
  asked.classList.add("question");
  const before = sources.slice(0, question.index).findLast(({ message }) => message.role === "user");
  if (before) asked.prepend(element("p.before.muted", { dir: "auto" }, `Earlier: ${clipped(inOneLine(excerptOf(before.text)), GLIMPSE)}`));
  return [asked, context];
}

const inOneLine = (text) => text.trim().replace(/\s+/g, " ");

function draftCard(item, parts, view) {
  const { reason, options } = verdictOf(item);
  const title = item.draft_tool_calls ? "The model wants to call a tool" : item.kind === "review" ? "The model's draft" : "The model's answer";
  return element(
    "section.card.draft",
    element("header", element("h2", title), element("span.confidence", confidence(item.knowledge))),
    REASONS[reason] && element("p.reason.muted", prose(REASONS[reason])),
    element("div.answer", claimList(item, parts, view)),
    optionList(options),
  );
}

function confidence(knowledge) {
  if (!knowledge) return element("span.muted", "Its confidence is hidden until you decide");
  if (knowledge.confidence === null) return element("span.muted", "Not scored");
  return [meter(knowledge.confidence, knowledge.threshold), element("span.muted", knowledge.calibrated ? " confident" : " confident, not calibrated")];
}

function sourceCard({ message, document, text, supported }, weakest) {
  const marks = supported.map((part) => ({ ...part.support, name: part === weakest ? "is-support" : "is-used" }));
  const title = document ? ["Document", document.title && `: ${written(document.title)}`] : (ROLES[message.role] ?? capitalised(message.role));
  const attached = Array.isArray(message?.content) ? message.content.filter((part) => part.type !== "text") : [];
  return element(
    "section.card",
    element("h2", title),
    text && marked(text, message?.role === "assistant" ? markdown(text) : marks, LONG_SOURCE),
    attached.map((part) => element("p.muted", `Attached, and not shown here: ${part.type}`)),
    message?.tool_calls?.map(callList),
  );
}
