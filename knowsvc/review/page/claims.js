// The items that this tab holds: the one on screen, the next, and decisions on their way to the server.

import { call } from "./api.js";

const HELD = 2;
// A decision is final once the application has it, so it waits this long for an undo.
const UNDO_MS = 3000;

export class Claims {
  items = [];
  // The last decision, while it can be undone.
  undoable = null;
  #unsent = [];
  #filling = null;
  #timer;

  constructor(onChange, onError) {
    this.onChange = onChange;
    this.onError = onError;
  }

  // What closing the tab would lose. A short decision is still sent as it closes.
  get hasUnsent() {
    return this.#unsent.length > 0 || (this.undoable?.decision.answer?.length ?? 0) > 5000;
  }

  fill() {
    return (this.#filling ??= this.#claim().finally(() => (this.#filling = null)));
  }

  decide(decision) {
    this.commit();
    this.undoable = { item: this.items.shift(), decision };
    this.#timer = setTimeout(() => this.commit(), UNDO_MS);
    this.onChange();
    this.fill().catch(this.onError);
  }

  undo() {
    clearTimeout(this.#timer);
    this.items.unshift(this.undoable.item);
    this.undoable = null;
    this.onChange();
  }

  async skip() {
    const item = this.items.shift();
    this.onChange();
    await this.#onLease(item, "release", { skip: true });
    await this.fill();
  }

  commit() {
    clearTimeout(this.#timer);
    if (this.undoable) this.#unsent.push(this.undoable);
    this.undoable = null;
    this.onChange();
    return this.send().catch(this.onError);
  }

  // What does not get through stays, and goes with the next call.
  async send() {
    await Promise.all(this.#unsent.filter((entry) => !entry.sending).map((entry) => this.#resolve(entry)));
  }

  // Renews each lease at half its length, by this tab's clock, which may not be the server's.
  async renew() {
    for (const item of this.items.filter((held) => performance.now() > held.renewAt)) {
      const renewed = await this.#onLease(item, "renew");
      if (renewed) Object.assign(item, leased(renewed));
      else if (item !== this.items[0]) this.items = this.items.filter((held) => held !== item);
      else item.renewAt = Infinity; // It stays under the reviewer's hands. The first decision on it wins.
    }
  }

  async giveBack() {
    const released = this.items.splice(0).map((item) => this.#onLease(item, "release").catch(() => {}));
    await Promise.all([this.commit(), ...released]);
    this.onChange();
  }

  async #claim() {
    while (this.items.length < HELD) {
      const item = await call("POST", "reviews/claim");
      if (!item) break;
      const known = [...this.items, this.undoable?.item, ...this.#unsent.map((entry) => entry.item)];
      const held = known.find((other) => other?.id === item.id);
      held ? Object.assign(held, leased(item)) : this.items.push(leased(item));
      this.onChange();
    }
  }

  async #resolve(entry) {
    entry.sending = true;
    let settled = true;
    try {
      this.onChange(await call("POST", `reviews/${entry.item.id}/resolve`, entry.decision));
    } catch (error) {
      settled = error.isFinal;
      error.message = settled ? `Your last decision was not kept. ${error.message}` : `${error.message} Your decision will be sent again.`;
      throw error;
    } finally {
      entry.sending = false;
      if (settled) this.#unsent = this.#unsent.filter((other) => other !== entry);
    }
  }

  async #onLease(item, action, fields) {
    try {
      return await call("POST", `reviews/${item.id}/${action}`, { lease_expires: item.lease_expires, ...fields });
    } catch (error) {
      if (!error.isFinal) throw error;
      return null;
    }
  }
}

const leased = (item) => ({ ...item, renewAt: performance.now() + 500 * item.lease_seconds });
