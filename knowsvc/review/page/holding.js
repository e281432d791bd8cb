// The items that this tab holds: the one on screen, the next, and the last one while it can be undone.

import { get, post, randomId } from "./api.js";

const AHEAD = 2;
const MOST_HELD = 10;
// The application acts on a decision at once, so it waits this long for an undo.
export const UNDO_MS = 4000;
// A short lease that is often renewed, so that a tab that dies frees its items soon.
const LEASE_SECONDS = 40;

export class Holding {
  holder = randomId();
  // Which items to take, as `profile` and `kind`.
  wanted = {};
  current = null;
  // The last step, as `{item, entry}`. A skip has no entry.
  undoable = null;
  // The server's last word was that it has nothing more to give.
  isDrained = false;
  #ahead = [];
  // The steps whose decisions the server does not have yet.
  #unsettled = [];
  #filling = null;
  #isActive = false;
  #timer;

  constructor(outbox, onChange, onError) {
    Object.assign(this, { outbox, onChange, onError });
    outbox.addEventListener("settled", ({ detail }) => this.#settled(detail));
  }

  // Without a decision, the item is skipped.
  step(decision) {
    this.commit();
    const entry = decision && this.outbox.hold(this.current.id, "resolve", decision);
    this.undoable = { item: this.current, entry };
    if (entry) this.#unsettled.push(this.undoable);
    this.#timer = setTimeout(() => this.commit(), UNDO_MS);
    this.dismiss();
  }

  dismiss() {
    this.current = null;
    this.isDrained = false;
    this.#advance();
    this.fill().catch(this.onError);
  }

  undo() {
    clearTimeout(this.#timer);
    const step = this.undoable;
    if (step.entry) this.outbox.remove(step.entry);
    this.#unsettled = this.#unsettled.filter((other) => other !== step);
    if (this.current) this.#ahead.unshift(this.current);
    [this.current, this.undoable] = [step.item, null];
    this.onChange();
  }

  async commit() {
    clearTimeout(this.#timer);
    const step = this.undoable;
    if (!step) return;
    this.undoable = null;
    const sent = step.entry ? this.outbox.commit(step.entry) : this.#onLease(step.item, "release", { skip: true });
    this.onChange();
    await sent.catch(this.onError);
  }

  fill() {
    this.#isActive = true;
    return (this.#filling ??= this.#claim().finally(() => (this.#filling = null)));
  }

  // `leases` is how many the server counts for this tab. If that is too few, one is lost, and all are renewed to find it.
  // A lost item goes, unless it is on screen or `keeps` it. Then its `fate` is the item as the server now has it.
  async renew(leases, keeps) {
    const stepped = new Set([...this.#unsettled, this.undoable].filter(Boolean));
    const isOneLost = leases < this.#held.filter((item) => !item.fate).length + stepped.size;
    for (const item of this.#held.filter((held) => !isOver(held))) {
      if (!item.fate && !isOneLost && Date.now() < item.renewAt) continue;
      const renewed = !item.fate && (await this.#onLease(item, "renew", { lease_seconds: LEASE_SECONDS }));
      if (renewed) Object.assign(item, lease(renewed));
      else if (item === this.current || keeps(item)) item.fate = await fateOf(item);
      else this.#drop([item.id]);
    }
    this.onChange();
  }

  // Gives back every item but those that `keeps` names.
  async giveBack(keeps = () => false) {
    [this.#isActive, this.isDrained] = [false, false];
    const committed = this.commit();
    const items = this.#held.filter((item) => !keeps(item));
    this.#drop(items.map((item) => item.id));
    await Promise.allSettled([committed, ...items.map((item) => this.#onLease(item, "release"))]);
  }

  get #held() {
    return [this.current, ...this.#ahead].filter(Boolean);
  }

  // An item that an unsent decision is about to answer is not shown.
  get #showable() {
    return this.#ahead.filter((item) => !this.#unsettled.some((step) => answers(step, item)));
  }

  #advance() {
    this.current ??= this.#showable[0] ?? null;
    this.#ahead = this.#ahead.filter((item) => item !== this.current);
    this.onChange();
  }

  #drop(ids) {
    if (ids.includes(this.current?.id)) this.current = null;
    this.#ahead = this.#ahead.filter((item) => !ids.includes(item.id));
    this.#advance();
  }

  #settled({ entry, item }) {
    this.#unsettled = this.#unsettled.filter((step) => step.entry.id !== entry.id);
    const answered = [entry.item, ...(item?.answered_together ?? [])];
    if (item && answered.includes(this.current?.id)) this.current.fate = item;
    this.#drop(answered.filter((id) => id !== this.current?.id));
  }

  async #claim() {
    while (this.#isActive && this.#showable.length + Boolean(this.current) < AHEAD && this.#ahead.length < MOST_HELD) {
      const { wanted } = this;
      const item = await post("reviews/claim", { ...wanted, holder: this.holder, lease_seconds: LEASE_SECONDS });
      this.isDrained = !item && wanted === this.wanted;
      if (!item) return this.onChange();
      const held = [...this.#held, this.undoable?.item].find((other) => other?.id === item.id);
      if (held) Object.assign(held, lease(item));
      else if (!this.#isActive || wanted !== this.wanted) await this.#onLease(item, "release");
      else if (!this.outbox.unsent.some((entry) => entry.item === item.id)) this.#ahead.push({ ...item, ...lease(item) });
      this.#advance();
    }
  }

  async #onLease(item, action, fields) {
    try {
      return await post(`reviews/${item.id}/${action}`, { lease_expires: item.lease_expires, ...fields });
    } catch (error) {
      if (!error.isFinal) throw error;
      return null;
    }
  }
}

// A lease is renewed by this tab's clock, which may not be the server's.
const lease = (item) => ({ lease_expires: item.lease_expires, renewAt: Date.now() + 300 * item.lease_seconds, fate: null });

export const isOver = (item) => ["resolved", "erased"].includes(item.fate?.status);

export async function fateOf(item) {
  try {
    return await get(`reviews/${item.id}`);
  } catch (error) {
    if (!error.isFinal) throw error;
    return { status: "erased" };
  }
}

function answers({ item, entry }, other) {
  const alike = (name) => JSON.stringify(item[name]) === JSON.stringify(other[name]);
  return item.reusable && other.reusable && alike("messages") && (entry.decision.for_anyone || (item.user && alike("user")));
}
