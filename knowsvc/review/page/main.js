// The review page: signing in and out, which view shows, and the clock that keeps it fresh.

import { linkedProfile, linkProfile } from "./address.js";
import { get, Refusal, session } from "./api.js";
import { calibrationView } from "./calibration.js";
import { $, count, duration, offer, say } from "./dom.js";
import { historyView } from "./history.js";
import { showProblem, showRefusals } from "./notices.js";
import { Outbox } from "./outbox.js";
import { queueView } from "./queue.js";
import { askForKey, onKey } from "./signin.js";

const TICK_MS = 2000;
// A server that takes longer than this is said to be waited for.
const SLOW_MS = 1500;
// A tab that nobody touches for this long gives its items back.
const IDLE_MS = 10 * 60_000;

const outbox = new Outbox();
const views = { queue: queueView(outbox, report), history: historyView(outbox, report), calibration: calibrationView(report) };
let [current, isSignedOut, isDown] = [null, false, false];
let [ticking, isTickDue] = [false, false];
let tickStarted = 0;
let touched = performance.now();
// The profile that the address names, as the demo's link does, until the views show it.
let linked = linkedProfile();

function report(error) {
  if (!(error instanceof Refusal)) throw error;
  if (isSignedOut) return;
  if (error.isAboutKey) {
    const problem = !session.key ? (error.status === 403 ? error.message : "") : error.status === 403 ? "That key is not a reviewer's." : "The server does not know that key.";
    return signOut(problem, { keepsText: true });
  }
  isDown = true;
  views.queue.fail(error);
  showProblem(error, outbox);
}

// The screen is cleared at once. The key goes only after it has given the items back.
async function signOut(problem, options) {
  isSignedOut = true;
  display(null);
  for (const id of ["backlog", "who", "problem"]) say($(id), "");
  document.title = "Review · knowsvc";
  await Promise.all(Object.values(views).map((view) => view.clear(options)));
  outbox.reviewer = undefined;
  showRefusals(outbox);
  askForKey(problem);
}

function display(name) {
  current = name;
  for (const other of Object.keys(views)) {
    $(other).hidden = other !== name;
    $(`to-${other}`).ariaCurrent = other === name ? "page" : null;
  }
  $("status").hidden = name === null;
  $("sign-out").hidden = !session.key || name === null;
}

function route() {
  const name = Object.keys(views).find((each) => location.hash === `#${each}`) ?? "queue";
  if (isSignedOut || name === current) return;
  views[current]?.leave();
  display(name);
}

async function tick() {
  if (ticking) return (isTickDue = true);
  if (isSignedOut) return;
  [ticking, isTickDue] = [true, false];
  tickStarted = performance.now();
  try {
    const counts = await get("queue", views.queue.filters());
    if (isSignedOut) return;
    outbox.reviewer = counts.reviewer;
    showCounts(counts);
    if (counts.profiles.includes(linked)) followLink();
    route();
    await Promise.all([outbox.send(), views[current].refresh(counts, performance.now() - touched > IDLE_MS)]);
    isDown = false;
    showProblem(null, outbox);
  } catch (error) {
    if (!error.isAboutKey) route();
    await report(error);
  } finally {
    showRefusals(outbox);
    ticking = false;
    if (isTickDue) tick();
  }
}

function showWaiting() {
  if (isSignedOut || performance.now() - tickStarted < SLOW_MS) return;
  route();
  say($("backlog"), "Waiting for the server…");
  views.queue.stall();
}

function showCounts({ reviews, audits, escalations, oldest_seconds: oldest, profiles, reviewer }) {
  const kinds = [count(reviews, "review"), escalations > 0 && count(escalations, "escalation"), count(audits, "audit")];
  say($("backlog"), oldest === null ? "The queue is empty" : `${kinds.filter(Boolean).join(" · ")} · the oldest for ${duration(oldest)}`);
  say($("who"), reviewer ?? "");
  document.title = `${reviews + escalations ? `(${reviews + escalations}) ` : ""}Review · knowsvc`;
  for (const select of document.getElementsByName("profile")) {
    const all = select.form === $("calibration-filters") ? [] : [["", "All profiles"]];
    offer(select, [...all, ...profiles.map((name) => [name, name])]);
    select.hidden = profiles.length < 2;
  }
}

function followLink() {
  for (const select of document.getElementsByName("profile")) select.value = linked;
  views.queue.readFilters();
  [linked, isTickDue] = [null, true];
}

// A decision in its time for an undo is sent as the tab closes, unless the server is down or it is too large for that.
function unsent() {
  const mayNotArrive = (entry) => !entry.refusal && (isDown || JSON.stringify(entry).length > 9000);
  return Math.max(outbox.unsent.length, outbox.entries.filter(mayNotArrive).length);
}

const hasUnsentText = () => views.queue.hasUnsentText() || views.history.hasUnsentText();

$("sign-out").onclick = () => {
  const warnings = [
    hasUnsentText() && "The correction that you are writing will be lost.",
    unsent() > 0 && `The server does not have ${count(unsent(), "decision")} yet. This browser will send what is left when you next sign in.`,
  ].filter(Boolean);
  if (!warnings.length || confirm(`${warnings.join(" ")} Sign out?`)) signOut("", { keepsText: false });
};
onKey(() => {
  isSignedOut = false;
  tick();
});
outbox.addEventListener("settled", () => showRefusals(outbox));
addEventListener("beforeunload", (event) => (unsent() > 0 || hasUnsentText()) && event.preventDefault());
for (const type of ["keydown", "pointerdown", "pointermove"]) addEventListener(type, () => (touched = performance.now()));
addEventListener("hashchange", () => {
  route();
  tick();
});
$("queue-filters").addEventListener("change", tick);
for (const select of document.getElementsByName("profile")) select.addEventListener("change", () => linkProfile(select.value));
setInterval(() => (ticking ? showWaiting() : tick()), TICK_MS);
tick();
