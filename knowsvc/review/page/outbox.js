// Decisions on their way to the server. The browser stores each until the server has it, or its reviewer dismisses it.

import { post, randomId } from "./api.js";

// Each has a key of its own, so that tabs never overwrite one another's.
const PREFIX = `knowsvc-decision ${location.pathname} `;
// Another tab leaves an entry alone for this long, in which its own tab may undo or send it.
const GRACE_MS = 8000;

export class Outbox extends EventTarget {
  // The name of the reviewer who is signed in: null for a key with no name, and undefined for nobody.
  reviewer;
  #own = new Set();
  #held = new Set();
  #sending = new Map();

  // A decision is only ever sent under the name of who made it.
  get entries() {
    const stored = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
    const entries = stored.map((key) => JSON.parse(localStorage.getItem(key)));
    return entries.filter((entry) => entry && entry.reviewer === this.reviewer).sort((a, b) => a.made - b.made);
  }

  get unsent() {
    return this.entries.filter((entry) => !entry.refusal && !this.#held.has(entry.id));
  }

  get refused() {
    return this.entries.filter((entry) => entry.refusal);
  }

  // `action` is "resolve" or "amend". The entry is stored at once, but not sent before `commit`.
  hold(item, action, decision) {
    const entry = { id: randomId(), item, action, decision, reviewer: this.reviewer, made: Date.now() };
    this.#store(entry);
    this.#own.add(entry.id);
    this.#held.add(entry.id);
    return entry;
  }

  commit(entry) {
    this.#held.delete(entry.id);
    return this.send();
  }

  remove(entry) {
    localStorage.removeItem(PREFIX + entry.id);
    this.#held.delete(entry.id);
  }

  // What does not get through stays, and goes with the next call. One item's decisions go in their order.
  send() {
    for (const entry of this.unsent) {
      const isDue = this.#own.has(entry.id) || Math.abs(Date.now() - entry.made) > GRACE_MS;
      if (!isDue || this.#sending.has(entry.item)) continue;
      this.#sending.set(entry.item, this.#deliver(entry).finally(() => this.#sending.delete(entry.item)));
    }
    return Promise.all(this.#sending.values());
  }

  async #deliver(entry) {
    let item = null;
    try {
      item = await post(`reviews/${entry.item}/${entry.action}`, { ...entry.decision, decision_id: entry.id });
      this.remove(entry);
    } catch (error) {
      if (!error.isFinal) throw error;
      this.#store({ ...entry, refusal: error.message });
    }
    this.dispatchEvent(new CustomEvent("settled", { detail: { entry, item } }));
  }

  #store(entry) {
    localStorage.setItem(PREFIX + entry.id, JSON.stringify(entry));
  }
}
