// What a verdict says of a whole answer: why it has no confidence, and its options.

import { element, meter } from "./dom.js";

// Text in backticks is code.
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
  risk_not_certified: "The `max_risk` that was asked for is not certified on this model, so every claim is withheld, whatever its confidence. `knowsvc calibrate` can certify it.",
  samples_failed: "The further samples failed, so it was not scored.",
  too_many_fields: "It has too many fields to score.",
  tool_call: "Tool calls are not scored unless the request asks for that.",
};

export function optionList(options) {
  const row = ({ label, probability }) => element("li", element("span", { dir: "auto" }, label), probability !== null && meter(probability));
  return options?.length > 0 && element("div.why", element("h3", "Options"), element("ul.options", options.map(row)));
}
