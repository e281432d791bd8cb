// The playground's verdict on one answer, at any threshold. Moving that needs no new request.

import { answerBody, evidence, optionList, REASONS } from "./answer.js";
import { element, meter } from "./dom.js";
import { partsOf, sourcesOf, weakestOf } from "./parts.js";
import { markdown, marked } from "./text.js";

const UNSCORED = { no_claim: "claims nothing", declines: "declines" };
const MEANINGS = {
  recall: "the answer is true",
  grounded: "the answer follows from the article, and answers the question",
  choice: "the chosen option is right",
  reasoning: "the final answer is right",
  fields: "every field is right",
};

// What `knows` would be at this threshold. An answer that failed closed is known at none.
export function knowsAt({ knows, confidence, reason }, threshold) {
  return knows === null ? null : [null, "risk_not_certified"].includes(reason) && confidence >= threshold;
}

export function ruling(knowledge, threshold) {
  const { confidence, reason, task, calibrated } = knowledge;
  const word = { true: "The model knows", false: "The model does not know", null: "Nothing to judge" }[knowsAt(knowledge, threshold)];
  const meaning = `The chance that ${MEANINGS[task]}.${calibrated ? "" : " It is an estimate: the model is not calibrated for this sort of reply."}`;
  return [element("b.word", word), confidence !== null && meter(confidence, threshold), element("p.muted", REASONS[reason] ?? meaning)];
}

export function explanation(item, threshold) {
  const parts = partsOf(item, sourcesOf(item));
  const { task, reason, options } = item.knowledge;
  const isWeak = (part) => part.confidence !== null && part.confidence < threshold && "is-weak";
  if (parts[0]?.path !== undefined) {
    const weakest = weakestOf(parts);
    const why = weakest && isWeak(weakest) && element("div.why", element("h3", "The most doubtful field: ", element("bdi", weakest.name)), evidence(weakest, task));
    return [answerBody(item, parts, isWeak, threshold), why];
  }
  // A list would break up code and tables, so an answer that has some is shown whole as well.
  const isListed = !reason && (parts.length > 1 || task === "grounded");
  const hasLayout = markdown(item.draft).some(({ name }) => name === "block" || name === "table");
  const row = (part) => {
    const mark = isWeak(part) ? [{ start: 0, end: part.text.length, name: "is-weak" }] : [];
    const text = marked(part.text, [...markdown(part.text), ...mark]);
    if (part.kind !== "claim") return element("li", text, element("span.muted", UNSCORED[part.kind]));
    return element("li", text, meter(part.confidence, threshold), evidence(part, task));
  };
  return [
    (!isListed || hasLayout || item.cut_off) && answerBody(item, parts, () => false, threshold),
    isListed && element("ol.parts", { ariaLabel: "Sentences" }, parts.map(row)),
    optionList(options),
  ];
}
