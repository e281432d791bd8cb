// What has gone wrong, said at the top: an outage, and each decision that the server has refused.

import { get } from "./api.js";
import { callList } from "./claims.js";
import { outcome } from "./controls.js";
import { $, button, copyButton, count, element, fill, say } from "./dom.js";
import { Titles } from "./question.js";

let listed = "";

export function showProblem(error, outbox) {
  const unsent = outbox.unsent.length;
  const kept = unsent ? ` This browser keeps ${count(unsent, "decision")}, and will send ${unsent === 1 ? "it" : "them"} when the server is back.` : "";
  say($("problem"), error ? error.message + kept : "");
}

export function showRefusals(outbox) {
  const { refused } = outbox;
  const ids = refused.map((entry) => entry.id).join();
  if (ids !== listed) fill($("refusals"), refused.map((entry) => refusal(entry, outbox)));
  listed = ids;
}

function refusal(entry, outbox) {
  const { answer, tool_calls: calls } = entry.decision;
  const text = (answer || calls) && element("div.kept", answer && element("p.text", { dir: "auto" }, answer), calls?.map(callList));
  const dismiss = button("small", "Dismiss", () => {
    outbox.remove(entry);
    showRefusals(outbox);
  });
  const told = element("summary", `Your decision “${outcome(entry.decision)}” was not kept`);
  // The browser stores no user's question, so it is asked for. An item that was erased has none.
  const question = element("p.asked.muted", { dir: "auto" });
  get(`reviews/${entry.item}`).then((item) => say(question, new Titles().of(item)), () => question.remove());
  const actions = element("div.actions", text && copyButton(text), dismiss);
  // On a small screen it is folded, to leave room for the item.
  const open = matchMedia("(min-width: 40rem)").matches;
  return element("details.notice.bad", { role: "alert", open }, told, element("div", element("p", entry.refusal), question, text, actions));
}
