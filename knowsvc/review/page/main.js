// Signing in, which view shows, and the clock that keeps it fresh.

import { call, session } from "./api.js";
import { calibrationView } from "./calibration.js";
import { $, count, duration, showProblem } from "./dom.js";
import { queueView } from "./queue.js";

const TICK_MS = 2000;
// A tab that nobody touches for this long lets its leases run out, so that its items go to someone else.
const IDLE_MS = 10 * 60_000;

const views = { queue: queueView(report), calibration: calibrationView(report) };
let current = null;
let signedOut = false;
let ticking = false;
let touched = performance.now();
let keepProblemUntil = 0;

function report(error) {
  if (error.isAboutKey) {
    showProblem(session.key ? "That key is not a reviewer's." : error.status === 403 ? error.message : null);
    askForKey();
  } else {
    showProblem(error.message);
    keepProblemUntil = error.isFinal ? performance.now() + 10_000 : 0;
  }
}

function askForKey() {
  [session.key, signedOut, current] = [null, true, null];
  display(null);
  $("backlog").textContent = "";
  $("key").focus();
}

function display(name) {
  for (const other of Object.keys(views)) {
    $(other).hidden = other !== name;
    $(`to-${other}`).ariaCurrent = other === name ? "page" : null;
  }
  $("sign-in").hidden = name !== null;
  $("sign-out").hidden = !session.key;
}

async function tick() {
  if (signedOut || ticking) return;
  ticking = true;
  try {
    showBacklog(await call("GET", "queue"));
    const name = location.hash === "#calibration" ? "calibration" : "queue";
    if (name !== current) await views[current]?.leave();
    display((current = name));
    if (name !== "queue" || performance.now() - touched < IDLE_MS) await views[name].refresh();
    if (performance.now() > keepProblemUntil) showProblem(null);
  } catch (error) {
    report(error);
  } finally {
    ticking = false;
  }
}

function showBacklog({ reviews, audits, oldest_seconds: oldest }) {
  const waiting = `${count(reviews, "review")} and ${count(audits, "audit")} open`;
  $("backlog").textContent = oldest === null ? "The queue is empty" : `${waiting}, the oldest for ${duration(oldest)}`;
  document.title = `${reviews ? `(${reviews}) ` : ""}Review · knowsvc`;
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  [session.key, signedOut] = [$("key").value.trim(), false];
  $("key").value = "";
  $("key").blur();
  tick();
};
$("sign-out").onclick = async () => {
  signedOut = true;
  await views.queue.leave();
  askForKey();
};
for (const type of ["keydown", "pointerdown", "pointermove"]) addEventListener(type, () => (touched = performance.now()));
addEventListener("hashchange", tick);
setInterval(tick, TICK_MS);
tick();
