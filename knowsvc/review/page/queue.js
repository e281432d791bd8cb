// The queue's view: one item at a time, decided from the keyboard.

import { Controls, outcome } from "./controls.js";
import { $, button, count, fill, percent, say } from "./dom.js";
import { Holding, isOver } from "./holding.js";
import { itemView } from "./item.js";
import { listenForKeys, SHORTCUTS } from "./keys.js";

export function queueView(outbox, onError) {
  const holding = new Holding(outbox, render, onError);
  // By item, so that a correction and its marks outlive an undo, a change of view and an expired key.
  const controls = new Map();
  const undo = Object.assign(button("small", "Undo", () => holding.undo(), SHORTCUTS.undo), { id: "undo", hidden: true });
  let shown = null;
  let [decided, receipt] = [0, ""];
  // What was typed while the next item was on its way.
  let typedAhead = "";
  // The queue's counts, or what stood in their place: an error, or a server that is slow.
  let standing = null;

  const hasWork = (item) => Boolean(controls.get(item.id)?.hasWork);

  function render() {
    if (holding.current !== shown) show((shown = holding.current));
    for (const [id, each] of controls) if (id !== shown?.id && !each.hasWork) controls.delete(id);
    if (shown) controls.get(shown.id).tell(news(shown.fate), isOver(shown));
    if (holding.isDrained) typedAhead = "";
    $("item").hidden = !shown;
    $("empty").hidden = Boolean(shown) || !standing;
    if (standing) emptiness(standing, holding).forEach((text, at) => say($("empty").children[at], text));
    const step = holding.undoable;
    undo.hidden = !step;
    say($("last"), step ? `${step.entry ? outcome(step.entry.decision) : "Skipped"}.` : receipt);
  }

  function show(item) {
    if (!item) return fill($("item"));
    if (!controls.has(item.id)) controls.set(item.id, new Controls(item, decide, skip));
    const own = controls.get(item.id);
    fill($("item"), itemView(item, own.parts, (part) => own.marks.box(part), own.node));
    [$("item").hidden, $("empty").hidden] = [false, true];
    if (!$("queue").hidden) bringIntoView(own.guard);
    own.guard.watch($("item").querySelector(".answer"));
    if ($("queue").hidden) return;
    if (own.isEditing || typedAhead) own.edit({ isTyping: true });
    else if (!document.activeElement.matches("select")) $("item").focus({ preventScroll: true });
    if (typedAhead) document.execCommand("insertText", false, typedAhead);
    typedAhead = "";
  }

  // The question and the weakest claim come first. The page's own head makes room for them, unless it has a notice.
  function bringIntoView(guard) {
    const find = (selector) => $("item").querySelector(selector);
    scrollTo(0, 0);
    const [first, row, source] = [find(".first"), find(".draft .weakest"), find("aside .is-support")];
    const room = $("status").querySelector(".notice:not(:empty)") ? 0 : $("item").getBoundingClientRect().top - 8;
    if (guard.hiddenBelow(find(".answer")) > 0) scrollTo(0, room);
    if (row && guard.hiddenBelow(row) > 0) {
      first.hidden = false;
      scrollTo(0, room);
    }
    if (source) find("aside").scrollTop = source.offsetTop - find("aside").clientHeight / 2;
  }

  function readFilters() {
    const chosen = [...new FormData($("queue-filters"))].filter(([, value]) => value);
    holding.wanted = Object.fromEntries(chosen);
  }

  function decide(decision) {
    receipt = "";
    holding.step(decision);
  }

  function skip() {
    if (!isOver(shown)) return decide(null);
    controls.delete(shown.id);
    holding.dismiss();
  }

  outbox.addEventListener("settled", ({ detail: { entry, item } }) => {
    if (entry.action !== "resolve") return;
    if (entry.item !== shown?.id) controls.delete(entry.item);
    receipt = item ? told(item, ++decided) : "Your last decision was not kept. The top of the page says why.";
    render();
  });
  listenForKeys({
    takesKeys: () => !$("queue").hidden,
    command(name) {
      if (name !== "undo") controls.get(shown?.id)?.run(name);
      else if (holding.undoable) holding.undo();
    },
    type(event) {
      const own = controls.get(shown?.id);
      if (event.key === " " && !own?.isEditing && !typedAhead) return;
      if (own) return own.edit({ isTyping: true });
      const isAwaited = !holding.isDrained && !standing?.isIdle;
      if (isAwaited && [...event.key].length === 1 && !event.ctrlKey && !event.metaKey) typedAhead += event.key;
    },
  });
  $("receipt").append(undo);
  $("queue-filters").onchange = async () => {
    readFilters();
    await holding.giveBack(hasWork);
    await holding.fill().catch(onError);
    if (document.activeElement.matches("#queue-filters select")) $("item").focus({ preventScroll: true });
  };
  addEventListener("pagehide", () => holding.giveBack());

  return {
    readFilters,
    filters: () => ({ ...holding.wanted, holder: holding.holder }),
    hasUnsentText: () => [...controls].some(([id, each]) => each.hasWork && !outbox.entries.some((entry) => entry.item === id)),
    async refresh(counts, isIdle) {
      if (isIdle) await holding.giveBack(hasWork);
      await holding.renew(counts.claimed - counts.held_by_others, hasWork);
      if (!isIdle) await holding.fill();
      standing = { ...counts, isIdle };
      render();
    },
    fail(error) {
      standing = { error };
      render();
    },
    stall() {
      standing = { error: standing?.error, isSlow: true };
      render();
    },
    leave: () => holding.giveBack(hasWork),
    async clear({ keepsText }) {
      const given = holding.giveBack();
      if (!keepsText) controls.clear();
      await given;
      [standing, receipt, decided, typedAhead] = [null, "", 0, ""];
      render();
    },
  };
}

// Only the server can say that nothing is waiting.
function emptiness({ error, isIdle, isSlow, held_by_others: held }, { wanted, undoable, isDrained }) {
  if (error) return ["The queue cannot be read", `${error.message} This page keeps trying.`];
  if (isIdle) return ["Paused while you were away", "Your items went back to the queue. Press any key to go on."];
  if (isSlow || !isDrained) return ["Waiting for the server", "It has not said yet whether there is a next item."];
  if (held) return ["Others hold every item", `${count(held, "item")} with other reviewers will come here if they are given back.`];
  if (undoable && !undoable.entry) return ["Nothing else is waiting", "The item that you skipped will come back in a moment."];
  return [Object.keys(wanted).length ? "Nothing like that is waiting" : "Nothing is waiting", "New questions appear here by themselves."];
}

function news(fate) {
  if (!fate) return "";
  if (fate.status === "erased") return "This item has been erased.";
  if (fate.status === "resolved") return `${fate.reviewer ?? "Someone"} has decided this item meanwhile: ${outcome(fate)}.`;
  return "Your hold on this item has run out, so someone else may decide it first.";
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
