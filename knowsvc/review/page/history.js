// The history: who decided what and when, with a search and filters. It says when what it shows has changed.

import { get } from "./api.js";
import { DecidedRow } from "./decided.js";
import { $, fill } from "./dom.js";
import { fateOf } from "./holding.js";
import { Titles } from "./question.js";

const PAGE = 25;
const TYPING_MS = 250;

export function historyView(outbox, onError) {
  const rows = new Map();
  let titles = new Titles();
  let [isStale, next, latest, typing] = [true, null, 0];
  // The time of the newest decision of all, when the rows were last held against the server's.
  let newest = null;

  const filters = () => Object.fromEntries(new FormData($("history-filters")));
  const decisions = (parameters) => get("reviews", { order: "decided", limit: PAGE, ...parameters });
  const commitAll = () => [...rows.values()].forEach((row) => row.commit());

  async function load(after = "") {
    const turn = ++latest;
    isStale = true;
    $("decided").ariaBusy = "true";
    const page = await decisions({ ...filters(), after });
    if (turn !== latest) return;
    for (const [id, row] of after ? [] : rows) {
      if (row.isBusy) continue;
      row.node.remove();
      rows.delete(id);
    }
    for (const item of page.data) titles.learn(item);
    for (const item of page.data.filter(({ id }) => !rows.has(id))) {
      rows.set(item.id, new DecidedRow(item, titles.of(item), outbox, onError));
      $("decided").append(rows.get(item.id).node);
    }
    [isStale, next] = [false, page.next];
    $("decided").ariaBusy = null;
    if (!after) $("newer").hidden = true;
    $("more").hidden = !next;
    $("no-history").hidden = rows.size > 0;
    $("no-history").textContent = Object.values(filters()).some(Boolean) ? "No decision matches." : "Nothing has been decided yet.";
  }

  // A row that has changed says so in its place. New ones wait behind a button, so that nothing moves under a click.
  async function lookForChanges() {
    const { profile } = filters();
    const [top] = (await decisions({ profile, limit: 1 })).data;
    if (top?.resolved_at === newest) return;
    const [recent, matching] = await Promise.all([decisions({ profile }), decisions({ ...filters(), limit: 1 })]);
    for (const item of recent.data) rows.get(item.id)?.hear(item);
    for (const row of rows.values()) if (row.node.open) row.hear(await fateOf(row.item));
    if (!isStale && matching.data.some(({ id }) => !rows.has(id))) $("newer").hidden = false;
    newest = top?.resolved_at;
  }

  outbox.addEventListener("settled", ({ detail: { entry, item } }) => {
    if (rows.has(entry.item)) rows.get(entry.item).settle(item);
    else if ($("history").hidden) isStale = true;
  });
  $("history-filters").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => load().catch(onError), TYPING_MS);
  };
  $("history-filters").onsubmit = (event) => event.preventDefault();
  $("more").onclick = () => load(next).catch(onError);
  $("newer").onclick = () => load().catch(onError);
  addEventListener("pagehide", commitAll);

  return {
    hasUnsentText: () => [...rows.values()].some((row) => row.hasUnsentText),
    refresh: () => (isStale ? load() : lookForChanges()),
    leave() {
      commitAll();
      isStale = true;
    },
    async clear() {
      const sent = [...rows.values()].map((row) => row.commit());
      [isStale, latest, titles] = [true, latest + 1, new Titles()];
      rows.clear();
      fill($("decided"));
      $("history-filters").reset();
      await Promise.all(sent);
    },
  };
}
