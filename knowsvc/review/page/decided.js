// One row of the history. It opens on the item and all its decisions, with a way to amend the last.

import { callList, correctionView } from "./claims.js";
import { Controls, outcome } from "./controls.js";
import { button, capitalised, count, element, fill, moment, say } from "./dom.js";
import { UNDO_MS } from "./holding.js";
import { itemView } from "./item.js";
import { isMarkedIn } from "./marks.js";
import { partsOf } from "./parts.js";

const TONES = { Accepted: "good", Corrected: "weak", "Marked wrong": "bad" };

export class DecidedRow {
  #summary = element("summary");
  #body = element("div.opened", { tabIndex: -1 });
  // What someone else has done to the item since it was listed.
  #news = element("p.notice.weak.news", { role: "status" });
  #place = element("div.amending");
  #controls = null;
  // It has been erased, or is undecided again.
  #isGone = false;
  // An amendment that the server does not have yet, and the timer that ends its time for an undo.
  #entry = null;
  #timer = null;

  constructor(item, title, outbox, onError) {
    Object.assign(this, { item, title, outbox, onError, node: element("details.row", this.#summary) });
    this.node.ontoggle = () => {
      if (this.#body.isConnected) return;
      this.node.append(this.#body);
      this.#render();
    };
    this.#render();
  }

  get hasUnsentText() {
    return Boolean(this.#controls?.isEditing) && !this.#entry;
  }

  get isBusy() {
    return this.hasUnsentText || Boolean(this.#entry);
  }

  // Takes the item as the server now has it. What is being written stays.
  hear(item) {
    if (this.#entry || this.#isGone || item.resolved_at === this.item.resolved_at) return;
    if (item.status === "resolved") {
      if (item.resolved_at < this.item.resolved_at) return;
      this.item = item;
      say(this.#news, `${item.reviewer ?? "Someone"} has amended this meanwhile: ${outcome(item)}.`);
    } else {
      this.#isGone = true;
      say(this.#news, item.status === "erased" ? "This item has been erased." : "This decision was taken back, and the item waits in the queue again.");
    }
    if (!this.hasUnsentText) this.#controls = null;
    this.#controls?.tell(this.#news.textContent, this.#isGone);
    const focused = this.node.contains(document.activeElement) && document.activeElement;
    this.#render();
    if (focused) focused.focus({ preventScroll: true });
  }

  // The server has taken the amendment and given this item, or has refused it.
  settle(item) {
    [this.#entry, this.#controls] = [null, null];
    if (item) say(this.#news, "");
    this.item = item ?? this.item;
    const hadFocus = this.node.contains(document.activeElement);
    this.#render();
    if (!item) this.#place.prepend(element("p.complaint", "Your amendment was not kept. The top of the page says why."));
    if (hadFocus) this.#summary.focus({ preventScroll: true });
  }

  async commit() {
    if (this.#timer === null) return;
    clearTimeout(this.#timer);
    this.#timer = null;
    this.#renderPlace();
    await this.outbox.commit(this.#entry).catch(this.onError);
  }

  #render() {
    const { item } = this;
    const notes = [capitalised(item.kind), item.decisions.length > 1 && "amended", item.answered_with && "answered with its twin"];
    const by = element("span.muted", who(item), ` · ${notes.filter(Boolean).join(", ")}`);
    fill(this.#summary, tag(item), element("span.asked", { dir: "auto" }, this.title), by, this.#news);
    if (!this.#body.isConnected) return;
    const controls = this.#controls;
    const standing = (part) => isMarkedIn(item, part) && element("span.tag.bad", "Wrong");
    const markOf = controls ? (part) => controls.marks.box(part) : standing;
    const decisions = element("ol.decisions", item.decisions.map((decision, at) => decisionEntry(decision, at < item.decisions.length - 1)));
    fill(this.#body, itemView(item, controls?.parts ?? partsOf(item), markOf, element("div.outcome", decisions, this.#place)));
    this.#renderPlace();
  }

  #renderPlace() {
    const note = (text) => element("p.muted", { role: "status" }, text);
    if (this.#timer !== null) {
      fill(this.#place, note(`${outcome(this.#entry.decision)}.`), button("small", "Undo", () => this.#undo()));
    } else if (this.#entry) {
      fill(this.#place, note("The amendment is on its way."));
    } else if (this.#controls) {
      fill(this.#place, note("The application, the label and the figures will follow the new decision."), this.#controls.node);
      this.#controls.guard.watch(this.#body.querySelector(".answer"));
    } else if (this.item.may_amend) {
      fill(this.#place, !this.#isGone && button("", "Amend", () => this.#start()));
    } else {
      fill(this.#place, note(`Only ${this.item.reviewer ?? "whoever decided it"} or an admin can amend this.`));
    }
  }

  #start() {
    this.#controls = new Controls(this.item, (decision) => this.#hold(decision));
    this.#render();
    this.#place.scrollIntoView({ block: "nearest" });
    this.#body.focus({ preventScroll: true });
  }

  #hold(decision) {
    this.#entry = this.outbox.hold(this.item.id, "amend", { ...decision, replaces: this.item.resolved_at });
    this.#timer = setTimeout(() => this.commit(), UNDO_MS);
    this.#renderPlace();
    this.#body.focus({ preventScroll: true });
  }

  #undo() {
    clearTimeout(this.#timer);
    this.outbox.remove(this.#entry);
    [this.#entry, this.#timer] = [null, null];
    this.#renderPlace();
    this.#body.focus({ preventScroll: true });
  }
}

const tag = (decision) => element(`span.tag.${TONES[outcome(decision)]}`, outcome(decision));
const who = ({ reviewer, resolved_at: time }) => [element("bdi", reviewer ?? "A key with no name"), time && [" · ", moment(time)]];

function decisionEntry(decision, isReplaced) {
  const marks = decision.wrong_spans.length + decision.wrong_paths.length;
  const notes = [marks > 0 && ` · ${count(marks, "claim")} marked`, decision.for_anyone && " · for anyone", isReplaced && " · replaced"];
  return element(
    isReplaced ? "li.card.replaced" : "li.card",
    element("header", tag(decision), element("span.muted", who(decision), notes)),
    !decision.correct && [decision.answer && correctionView(decision.answer), decision.tool_calls?.map(callList)],
  );
}
