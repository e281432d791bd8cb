// The queue's view: one item at a time, decided from the keyboard.

import { Claims } from "./claims.js";
import { Controls, outcome } from "./controls.js";
import { $, count, fill, percent, say } from "./dom.js";
import { itemFacts, itemView } from "./item.js";
import { listenForKeys } from "./keys.js";

// An item can be decided once its draft has been on screen for this long, which outlasts a double click.
const SEEN_MS = 700;

export function queueView(outbox, onError) {
  const claims = new Claims(outbox, render, onError);
  // By item, so that a correction outlives an undo, a change of view and an expired key.
  const controls = new Map();
  let [shown, isSeen, seenTimer] = [null, false];
  let [decided, receipt] = [0, ""];
  // The step that the last key took. It is undone if that key turns out to begin a word.
  let keyedStep = null;
  // The queue's counts, or the error that stood in their place.
  let standing = null;
  // The margin is what the buttons and the receipt cover.
  const watcher = new IntersectionObserver((changes) => awaitSeen(changes.at(-1).isIntersecting), { rootMargin: "0px 0px -130px" });

  const draft = () => $("item").querySelector(".answer");
  const showDraft = () => draft().scrollIntoView({ block: "nearest" });
  const isBeingCorrected = (item) => Boolean(controls.get(item?.id)?.isEditing);

  function render() {
    if (claims.current !== shown) show((shown = claims.current));
    for (const [id, each] of controls) if (id !== shown?.id && !each.isEditing) controls.delete(id);
    $("item").hidden = !shown;
    $("empty").hidden = Boolean(shown) || !standing;
    if (standing) emptiness(standing, claims).forEach((text, at) => say($("empty").children[at], text));
    $("undo").hidden = !claims.undoable;
    const { entry } = claims.undoable ?? {};
    say($("last"), claims.undoable ? `${entry ? outcome(entry.decision) : "Skipped"}.` : receipt);
  }

  function show(item) {
    watcher.disconnect();
    isSeen = false;
    awaitSeen(false);
    if (!item) return fill($("item"));
    if (!controls.has(item.id)) controls.set(item.id, new Controls(item, decide, { inQueue: true }));
    const own = controls.get(item.id);
    own.isReady = false;
    fill($("item"), itemFacts(item), itemView(item, own.node));
    $("item").hidden = false;
    watcher.observe(draft());
    if ($("queue").hidden) return;
    scrollTo(0, 0);
    showDraft();
    if (!document.activeElement.matches("select")) own.isEditing ? own.edit() : $("item").focus({ preventScroll: true });
  }

  function awaitSeen(isInView) {
    clearTimeout(seenTimer);
    if (isInView && !document.hidden) seenTimer = setTimeout(() => (controls.get(shown.id).isReady = isSeen = true), SEEN_MS);
  }

  function readFilters() {
    const chosen = [...new FormData($("queue-filters"))].filter(([, value]) => value);
    claims.wanted = Object.fromEntries(chosen);
  }

  function decide(decision) {
    if (!isSeen && !isBeingCorrected(shown)) return showDraft();
    receipt = "";
    claims.step(decision);
  }

  outbox.addEventListener("settled", ({ detail: { entry, item } }) => {
    if (entry.action !== "resolve") return;
    controls.delete(entry.item);
    if (item) receipt = told(item, ++decided);
    render();
  });
  listenForKeys({
    takesKeys: () => !$("queue").hidden,
    press(letter) {
      const button = letter === "u" ? $("undo") : controls.get(shown?.id)?.buttons[letter];
      const before = claims.undoable;
      if (button?.checkVisibility()) button.click();
      keyedStep = claims.undoable === before ? null : claims.undoable;
      return Boolean(button);
    },
    type(text) {
      if (text.length > 1 && keyedStep && keyedStep === claims.undoable) claims.undo();
      controls.get(shown?.id)?.edit(text);
    },
  });
  $("undo").onclick = () => claims.undo();
  $("queue-filters").onchange = async () => {
    readFilters();
    await claims.giveBack(isBeingCorrected);
    await claims.fill().catch(onError);
    $("item").focus({ preventScroll: true });
  };
  // A second click that lands on the next item's button is no decision, however slow it is.
  $("item").addEventListener("click", (event) => event.detail > 1 && event.target.closest(".actions") && event.stopPropagation(), true);
  // Nor does a click leave the focus on a button, where Space would press it.
  $("item").addEventListener("mousedown", (event) => event.target.closest(".actions") && event.preventDefault());
  document.addEventListener("visibilitychange", () => {
    watcher.disconnect();
    awaitSeen(false);
    if (shown) watcher.observe(draft());
  });
  addEventListener("pagehide", () => claims.giveBack());

  return {
    readFilters,
    filters: () => ({ ...claims.wanted, holder: claims.holder }),
    hasUnsentText: () => [...controls].some(([id, each]) => each.isEditing && !outbox.entries.some((entry) => entry.item === id)),
    async refresh(counts, isIdle) {
      if (isIdle) await claims.giveBack(isBeingCorrected);
      await claims.renew(isBeingCorrected);
      if (!isIdle) await claims.fill();
      standing = { ...counts, isIdle };
      render();
    },
    fail(error) {
      standing = { error };
      render();
    },
    leave: () => claims.giveBack(isBeingCorrected),
    async clear({ keepsText }) {
      const given = claims.giveBack();
      if (!keepsText) controls.clear();
      await given;
      [standing, receipt, decided] = [null, "", 0];
      render();
    },
  };
}

function emptiness({ error, isIdle, held_by_others: held }, { wanted, undoable }) {
  if (error) return ["The queue cannot be read", `${error.message} This page keeps trying.`];
  if (isIdle) return ["Paused while you were away", "Your items went back to the queue. Press any key to go on."];
  if (held) return ["Others hold every item", `${count(held, "item")} with other reviewers will come here if they are given back.`];
  if (undoable && !undoable.entry) return ["Nothing else is waiting", "The item that you skipped will come back in a moment."];
  return [Object.keys(wanted).length ? "Nothing like that is waiting" : "Nothing is waiting", "New questions appear here by themselves."];
}

function told(item, decided) {
  const confidence = item.knowledge?.confidence ?? null;
  const twins = item.answered_together.length;
  return [
    `${outcome(item)}, and sent.`,
    twins > 0 && `It also answered ${count(twins, "identical question")}.`,
    confidence !== null && `The model was ${percent(confidence)} confident.`,
    `${decided} decided in this tab.`,
  ].filter(Boolean).join(" ");
}
