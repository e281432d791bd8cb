// The history: who decided what and when, with a search, filters, and a way to amend a decision.

import { callForm } from "./answer.js";
import { get } from "./api.js";
import { Controls, outcome } from "./controls.js";
import { $, button, capitalised, element, fill, moment } from "./dom.js";
import { itemFacts, itemView } from "./item.js";
import { gistOf } from "./parts.js";
import { marked } from "./text.js";

const PAGE = 25;
const TYPING_MS = 250;
const TONES = { Accepted: "good", Corrected: "weak", "Marked wrong": "bad" };

export function historyView(outbox, onError) {
  const rows = new Map();
  let [isStale, next, latest, typing] = [true, null, 0];

  async function load(after = "") {
    const filters = Object.fromEntries(new FormData($("history-filters")));
    const turn = ++latest;
    isStale = true;
    const page = await get("reviews", { ...filters, order: "decided", limit: PAGE, after });
    if (turn !== latest) return;
    for (const [id, row] of after ? [] : rows) {
      if (isBeingCorrected(row)) continue;
      row.remove();
      rows.delete(id);
    }
    for (const item of page.data.filter(({ id }) => !rows.has(id))) $("decided").append(rowOf(item));
    [isStale, next] = [false, page.next];
    $("more").hidden = !next;
    $("no-history").hidden = rows.size > 0;
    $("no-history").textContent = Object.values(filters).some(Boolean) ? "No decision matches." : "Nothing has been decided yet.";
  }

  function rowOf(item) {
    const row = element("details.row", { item }, summary(item));
    row.ontoggle = () => row.children.length === 1 && row.append(opened(item));
    rows.set(item.id, row);
    return row;
  }

  function opened(item) {
    const place = element("div.controls");
    const amend = (decision) => {
      const entry = outbox.hold(item.id, "amend", decision);
      fill(place, element("p.muted", { role: "status" }, "The amendment is on its way."));
      outbox.commit(entry).catch(onError);
    };
    const start = button("", "Amend", () => {
      const controls = new Controls(item, amend);
      fill(place, element("p.muted", "The application, the label and the figures will follow the new decision."), controls.node);
      place.scrollIntoView({ block: "nearest" });
      place.closest("[tabindex]").focus({ preventScroll: true });
    });
    const refusal = element("p.muted", `Only ${item.reviewer ?? "whoever decided it"} or an admin can amend this.`);
    fill(place, item.may_amend ? start : refusal);
    const decisions = element("ol.decisions", item.decisions.map((decision, at) => decisionEntry(item, decision, at)));
    return element("div.opened", { tabIndex: -1 }, itemFacts(item), itemView(item, element("div.outcome", decisions, place)));
  }

  outbox.addEventListener("settled", ({ detail: { entry, item } }) => {
    const old = rows.get(entry.item);
    if (!old) return (isStale = true);
    const row = rowOf(item ?? old.item);
    old.replaceWith(row);
    row.open = old.open;
    row.firstChild.focus({ preventScroll: true });
  });
  $("history-filters").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => load().catch(onError), TYPING_MS);
  };
  $("history-filters").onsubmit = (event) => event.preventDefault();
  $("more").onclick = () => load(next).catch(onError);

  return {
    hasUnsentText: () => isBeingCorrected($("decided")),
    refresh: async () => isStale && load(),
    leave: () => (isStale = true),
    clear() {
      [isStale, latest] = [true, latest + 1];
      rows.clear();
      fill($("decided"));
      $("history-filters").reset();
    },
  };
}

const isBeingCorrected = (node) => Boolean(node.querySelector(".editor:not([hidden])"));
const tag = (decision) => element(`span.tag.${TONES[outcome(decision)]}`, outcome(decision));
const who = ({ reviewer, resolved_at: time }) => [element("bdi", reviewer ?? "A key with no name"), time && [" · ", moment(time)]];

function summary(item) {
  const notes = [capitalised(item.kind), item.decisions.length > 1 && "amended", item.answered_with && "answered with its twin"];
  return element(
    "summary",
    tag(item),
    element("span.asked", { dir: "auto" }, gistOf(item)),
    element("span.muted", who(item), ` · ${notes.filter(Boolean).join(", ")}`),
  );
}

function decisionEntry(item, decision, at) {
  const isReplaced = at < item.decisions.length - 1;
  const notes = [decision.for_anyone && " · for anyone", isReplaced && " · replaced"];
  return element(
    isReplaced ? "li.card.replaced" : "li.card",
    element("header", tag(decision), element("span.muted", who(decision), notes)),
    !decision.correct && [decision.answer && marked(decision.answer, []), decision.tool_calls?.map(callForm)],
  );
}
