// The buttons that decide an item, and the editor that one of them opens. The queue and the history both use them.

import { button, count, element } from "./dom.js";
import { editor } from "./editor.js";

export const outcome = ({ correct, answer, tool_calls }) => (correct ? "Accepted" : answer || tool_calls ? "Corrected" : "Marked wrong");

export class Controls {
  // `onDecide` gets a decision, or null for a skip. Only the queue has keys, and a skip.
  constructor(item, onDecide, { inQueue = false } = {}) {
    const key = (letter) => inQueue && letter;
    const anyone = element("input", { type: "checkbox", checked: item.for_anyone });
    const decide = (decision) => onDecide(anyone.checked ? { ...decision, for_anyone: true } : decision);
    this.buttons = {
      a: button("primary", item.draft_tool_calls ? "Approve" : "Accept", () => decide({ correct: true }), key("A")),
      c: button("", "Correct it", () => this.edit(), key("C")),
      w: button("", "Wrong", () => decide({ correct: false }), key("W")),
      ...(inQueue && { s: button("", "Skip", () => onDecide(null), "S") }),
    };
    this.buttons.a.disabled = !(item.draft || item.draft_tool_calls) || item.knowledge?.reason === "incomplete";
    this.buttons.w.title = "Wrong, with no answer to give";
    for (const [letter, each] of Object.entries(inQueue ? this.buttons : {})) each.ariaKeyShortcuts = letter;
    this.editor = editor(item, decide, () => this.close());
    this.editor.form.hidden = true;
    this.choices = element("div.actions", Object.values(this.buttons));
    this.node = element("div.controls", item.reusable && sharing(item, anyone), this.editor.form, this.choices);
  }

  get isEditing() {
    return !this.editor.form.hidden;
  }

  // Until an item has been seen, its buttons do nothing.
  set isReady(ready) {
    for (const each of Object.values(this.buttons)) each.ariaDisabled = ready ? null : "true";
  }

  edit(typed) {
    [this.editor.form.hidden, this.choices.hidden] = [false, true];
    this.editor.focus(typed);
    this.editor.form.scrollIntoView({ block: "nearest" });
  }

  close() {
    [this.editor.form.hidden, this.choices.hidden] = [true, false];
    this.node.closest("[tabindex]")?.focus({ preventScroll: true });
  }
}

function sharing({ twins, user }, box) {
  const hint = user
    ? element("span.muted.hint", "Leave it off, and only this user gets the answer again.")
    : element("span.muted", "This request names no user, so any other that names none gets the answer either way.");
  const others = twins > 0 && element("span.muted", `Your decision also answers ${count(twins, "identical question")}${user ? " of this user's" : ""}.`);
  return element("label.check", box, element("span", "Not personal: give it to anyone who asks", hint, others));
}
