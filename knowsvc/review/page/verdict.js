// The playground's verdict on one answer, at any threshold. Moving that needs no new request.

import { optionList, REASONS } from "./answer.js";
import { claimList } from "./claims.js";
import { element, meter, prose } from "./dom.js";
import { partsOf } from "./parts.js";

const MEANINGS = {
  recall: "the answer is true",
  grounded: "the answer follows from the article, and answers the question",
  choice: "the chosen option is right",
  reasoning: "the final answer is right",
  fields: "every field is right",
};

// The server's own `knows`, or what that would be with `tried` as `min_confidence`. An answer that failed closed has none.
export function knowsAt({ knows, confidence, reason }, tried) {
  if (tried === null || knows === null) return knows;
  return [null, "risk_not_certified"].includes(reason) && confidence >= tried;
}

export function ruling({ confidence, reason, task, calibrated }, knows, threshold) {
  const meaning = `The chance that ${MEANINGS[task]}.${calibrated ? "" : " It is an estimate: the model is not calibrated for this sort of reply."}`;
  const cause = reason === "risk_not_certified" && threshold !== null ? null : reason;
  return [element("b.word", headline(knows, cause)), confidence !== null && meter(confidence, threshold), element("p.muted", prose(REASONS[cause] ?? meaning))];
}

// The model is blamed only for what it has said.
function headline(knows, cause) {
  if (knows === null) return "Nothing to judge";
  if (knows) return "The model knows";
  if (cause === "risk_not_certified") return "The risk is not certified";
  return [null, "model_declined"].includes(cause) ? "The model does not know" : "It could not be judged";
}

export function consequence(knows, tried) {
  const lead = tried === null ? "As it is set up, the server" : "With this `min_confidence`, the server";
  if (knows === null && tried === 1) return "With a `min_confidence` of 1, the server holds even a reply that claims nothing.";
  return knows === false ? `${lead} withholds this answer in mode abstain or review.` : `${lead} delivers this answer.`;
}

export function explanation(item, threshold) {
  return [claimList(item, partsOf(item), { threshold, quotesAll: true }), optionList(item.knowledge.options)];
}
