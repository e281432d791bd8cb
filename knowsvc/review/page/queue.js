// The queue's view: one item at a time, decided from the keyboard.

import { $, count, duration, element, percent } from "./dom.js";
import { Claims } from "./claims.js";

const KINDS = { review: "Someone is waiting", audit: "Random audit" };
const KEYS = { a: "accept", c: "correct", w: "wrong", s: "skip", u: "undo" };

export function queueView(onError) {
  const claims = new Claims(render, onError);
  let shown = null;
  let decided = 0;
  let lastReceipt = "";

  function render(resolved) {
    const item = claims.items[0] ?? null;
    if (item !== shown) show((shown = item));
    if (item) $("age").textContent = `asked ${duration(Date.now() / 1000 - item.created)} ago`;
    $("item").hidden = !item;
    $("empty").hidden = Boolean(item);
    $("undo").hidden = !claims.undoable;
    if (resolved) lastReceipt = receipt(resolved, ++decided);
    $("last-text").textContent = claims.undoable ? `${past(claims.undoable.decision)}.` : lastReceipt;
  }

  const decide = (decision) => shown && claims.decide(decision);
  $("accept").onclick = () => decide({ correct: true });
  $("wrong").onclick = () => decide({ correct: false });
  $("skip").onclick = () => shown && claims.skip().catch(onError);
  $("correct").onclick = () => shown && edit(true);
  $("cancel").onclick = () => edit(false);
  $("undo").onclick = () => {
    const answer = claims.undoable.decision.answer;
    claims.undo();
    if (answer) edit(true, answer);
  };
  $("correction").onsubmit = (event) => {
    event.preventDefault();
    const answer = $("answer").value.trim();
    if (answer) decide(answer === shown.draft ? { correct: true } : { correct: false, answer });
  };
  document.addEventListener("keydown", (event) => {
    if ($("queue").hidden || event.repeat || event.isComposing) return;
    const withModifier = event.ctrlKey || event.metaKey;
    if (!$("correction").hidden) {
      if (event.key === "Escape") edit(false);
      if (event.key === "Enter" && withModifier) $("correction").requestSubmit();
    } else if (!withModifier && !event.altKey) {
      const button = $(KEYS[event.key.toLowerCase()]);
      if (!button?.checkVisibility()) return;
      event.preventDefault();
      button.click();
    }
  });
  addEventListener("pagehide", () => claims.giveBack());
  addEventListener("beforeunload", (event) => (claims.hasUnsent || !$("correction").hidden) && event.preventDefault());

  return {
    async refresh() {
      await claims.send();
      await claims.renew();
      await claims.fill();
      if (claims.items[0] !== shown || !shown) render();
    },
    // A correction that is being written keeps its item.
    leave: () => ($("correction").hidden ? claims.giveBack() : claims.commit()),
  };
}

function show(item) {
  edit(false);
  $("conversation").replaceChildren(...(item ? conversation(item.messages) : []));
  $("draft").textContent = item ? item.draft || "(The model wrote nothing.)" : "";
  if (!item) return;
  $("kind").textContent = KINDS[item.kind];
  $("kind").className = `tag ${item.kind}`;
  $("confidence").replaceChildren(...confidence(item.knowledge));
  $("accept").disabled = !item.draft;
  $("answer").value = item.draft;
  scrollTo(0, 0);
}

function edit(open, text) {
  $("correction").hidden = !open;
  $("choices").hidden = open;
  if (text) $("answer").value = text;
  if (!open) return $("answer").blur();
  $("answer").focus();
  $("answer").select();
  $("correction").scrollIntoView({ block: "nearest" });
}

function conversation(messages) {
  const last = Math.max(0, messages.findLastIndex((message) => message.role === "user"));
  const cards = messages.map((message, index) =>
    element("div", index === last ? "card question" : "card", element("p", "role", roleOf(message)), textOf(message)),
  );
  if (last <= 2) return cards;
  const earlier = element("details", "", element("summary", "", count(last, "earlier message")), ...cards.slice(0, last));
  return [earlier, ...cards.slice(last)];
}

const roleOf = ({ role }) => role[0].toUpperCase() + role.slice(1);

function textOf({ content, tool_calls }) {
  const parts = Array.isArray(content) ? content.map((part) => part.text ?? `[${part.type}]`) : [content ?? ""];
  if (tool_calls?.length) parts.push(JSON.stringify(tool_calls, null, 1));
  return Object.assign(element("p", "text", parts.join("\n").trim()), { dir: "auto" });
}

function confidence(knowledge) {
  if (!knowledge) return ["Its confidence is hidden until you decide"];
  if (knowledge.confidence === null) return [`Not scored: ${knowledge.reason.replaceAll("_", " ")}`];
  const bar = Object.assign(element("progress", ""), { value: knowledge.confidence, ariaHidden: "true" });
  return [bar, `${percent(knowledge.confidence)} confident${knowledge.calibrated ? "" : " (not calibrated)"}`];
}

const past = ({ correct, answer }) => (correct ? "Accepted" : answer ? "Corrected" : "Marked wrong");

function receipt(item, decided) {
  const sure = item.knowledge.confidence === null ? "" : ` The model was ${percent(item.knowledge.confidence)} confident.`;
  return `${past(item)}, and sent.${sure} ${decided} decided in this tab.`;
}
