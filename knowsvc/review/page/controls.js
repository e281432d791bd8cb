// The buttons that decide an item, its marks and its editor. The queue and the history both use them.

import { button, count, element, fill, prose, say } from "./dom.js";
import { Editor } from "./editor.js";
import { Guard } from "./guard.js";
import { SHORTCUTS } from "./keys.js";
import { Marks } from "./marks.js";
import { partsOf, weakestOf } from "./parts.js";

export const outcome = ({ correct, answer, tool_calls }) => (correct ? "Accepted" : answer || tool_calls ? "Corrected" : "Marked wrong");

export class Controls {
  #isOver = false;
  #note = element("p.notice.weak", { role: "alert" });
  #hint = element("p.hint.muted", { role: "status" });

  // `onDecide` gets a decision. Only the queue has keys, and an `onSkip`.
  constructor(item, onDecide, onSkip = null) {
    Object.assign(this, { item, onDecide, onSkip, parts: partsOf(item), node: element("div.controls") });
    this.marks = new Marks(item, this.parts, () => this.#render());
    this.guard = new Guard(this.node, () => this.#render());
    this.editor = new Editor(item, { send: () => this.run("accept"), cancel: () => this.run("cancel") });
    this.editor.node.hidden = true;
    this.anyone = element("input", { type: "checkbox", checked: item.for_anyone });
    this.buttons = {
      accept: this.#button("accept", "primary", "Accept"),
      correct: this.#button("correct", "", "Correct it"),
      wrong: this.#button("wrong", "", "Wrong"),
      skip: this.#button("skip", "", "Skip"),
    };
    this.buttons.wrong.title = "Wrong, with no answer to give";
    const warning = item.draft_fault && element("p.notice.bad.fault", prose(item.draft_fault));
    const choices = element("div.actions", Object.values(this.buttons));
    fill(this.node, this.#note, warning, item.reusable && sharing(item, this.anyone), this.#hint, this.editor.node, choices);
    this.#render();
  }

  get isEditing() {
    return !this.editor.node.hidden;
  }

  get hasWork() {
    return this.isEditing || this.marks.marked.length > 0;
  }

  // Every button and key comes through here. While the editor is open, "accept" sends its correction.
  run(command) {
    if (command === "correct") return this.edit();
    if (command === "cancel") return this.#close();
    if (!this.guard.isArmed) return;
    if (command === "skip" && (this.#isOver || !this.isEditing)) return this.onSkip();
    if (this.#isOver) return;
    if (this.isEditing) return command === "accept" && this.#send();
    if (command === "wrong") return this.#decide({ correct: false, ...this.marks.sent() });
    if (!this.#mayAccept) return;
    if (this.guard.isRead) this.#decide({ correct: true });
    else this.guard.readOn();
  }

  // It opens on the first marked part. Without one, typing starts afresh, and the button goes to the weakest.
  edit({ isTyping = false } = {}) {
    const weakest = weakestOf(this.parts);
    const part = this.marks.marked[0] ?? (isTyping && weakest?.span ? null : weakest);
    this.editor.node.hidden = false;
    this.#render();
    this.editor.focus(part, isTyping);
  }

  // Says what has become of the item elsewhere. One that `isOver` takes no decision.
  tell(text, isOver) {
    if (this.#note.textContent === text) return;
    say(this.#note, text);
    this.#isOver = isOver;
    this.guard.pause();
  }

  get #mayAccept() {
    const { draft, draft_tool_calls: calls, knowledge } = this.item;
    return Boolean(draft || calls) && knowledge?.reason !== "incomplete" && this.marks.marked.length === 0;
  }

  get #acceptLabel() {
    if (this.#mayAccept && !this.guard.isRead) return "Read on ↓";
    const verb = this.item.draft_tool_calls ? "Approve" : "Accept";
    return this.item.draft_fault && this.#mayAccept ? `${verb} anyway` : verb;
  }

  #button(command, kind, label) {
    return button(kind, label, () => this.run(command), this.onSkip && SHORTCUTS[command]);
  }

  #render() {
    const { accept, correct, wrong, skip } = this.buttons;
    for (const each of [accept, correct, wrong]) each.hidden = this.isEditing || this.#isOver;
    skip.hidden = !this.onSkip || (this.isEditing && !this.#isOver);
    this.editor.send.hidden = this.#isOver;
    for (const each of [accept, wrong, skip, this.editor.send]) each.ariaDisabled = this.guard.isArmed ? null : "true";
    accept.disabled = !this.#mayAccept;
    say(accept.firstChild, this.#acceptLabel);
    say(skip.firstChild, this.#isOver ? "Next item" : "Skip");
    const marked = this.marks.marked.length;
    say(this.#hint, marked ? `${marked} marked wrong. The rest count as right.` : "");
  }

  #send() {
    const correction = this.editor.read();
    if (correction) this.#decide({ correct: false, ...correction.reply, ...this.marks.sent(correction.changedPaths) });
  }

  #decide(decision) {
    this.onDecide(this.anyone.checked ? { ...decision, for_anyone: true } : decision);
  }

  #close() {
    if (!this.isEditing) return;
    this.editor.node.hidden = true;
    this.guard.pause();
    this.node.closest("[tabindex]")?.focus({ preventScroll: true });
  }
}

function sharing({ twins, user }, box) {
  const hint = user
    ? element("span.muted.aside", "Leave it off, and only this user gets the answer again.")
    : element("span.muted", "This request names no user, so otherwise nobody gets it again.");
  const others = twins > 0 && element("span.muted", `Your decision also answers ${count(twins, "identical question")}${user ? " of this user's" : ""}.`);
  return element("label.check", box, element("span", "Not personal: give it to anyone who asks", hint, others));
}
