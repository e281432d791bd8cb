// What mode `trim` delivers of the playground's answer. The server does the cutting, and is asked only where there is some.

import { count, element, fill, prose } from "./dom.js";
import { markdown, marked } from "./text.js";

let shown = 0;

// `ask` gives the server's choice for these options of `abstention`.
export async function showTrimmed(panel, answer, knows, threshold, ask) {
  const own = ++shown;
  const { sentences = [] } = answer.knowledge;
  const claims = sentences.filter(({ kind }) => kind === "claim");
  const weak = claims.filter(({ confidence }) => confidence === null || confidence < threshold);
  const show = (text, note) =>
    own === shown && fill(panel, element("h3", prose("In mode `trim`")), text && marked(text, markdown(text)), element("p.muted", note));

  panel.hidden = !claims.length || threshold === null;
  if (panel.hidden) return;
  if (knows !== false) return show(answer.draft, "Nothing is left out.");
  if (weak[0] === claims[0]) return show("", "The first claim is below the threshold, so all of the answer is withheld.");

  show("", "The model is answering again…");
  // Any two thresholds with the same claims below them cut alike.
  answer.trims ??= {};
  try {
    const { message, knowledge } = await (answer.trims[weak.length] ??= ask({ mode: "trim", min_confidence: threshold }));
    if (knowledge.action === "abstained") show("", "All of the answer is withheld.");
    else show(message.content, knowledge.removed ? `It leaves out ${count(knowledge.removed, "claim")}.` : "Each claim passes by itself, so nothing is left out.");
  } catch (error) {
    delete answer.trims[weak.length];
    show("", error.message);
  }
}
