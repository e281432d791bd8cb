// A reviewer's marks on the claims that are wrong.

import { element } from "./dom.js";

export const isMarkedIn = (decision, part) =>
  part.span ? decision.wrong_spans.some(([start, end]) => start === part.span[0] && end === part.span[1]) : decision.wrong_paths.includes(part.path);

export class Marks {
  #parts;
  #marked;
  #boxes = [];

  // They start as the item's decision has them. A draft of one part needs none.
  constructor(item, parts, onChange) {
    this.#parts = parts.filter((part) => part.isJudged);
    this.#marked = new Set(this.#parts.filter((part) => this.#parts.length > 1 && isMarkedIn(item, part)));
    this.onChange = onChange;
  }

  get marked() {
    return this.#parts.filter((part) => this.#marked.has(part));
  }

  // A part may be on screen twice, and its boxes stay alike.
  box(part) {
    if (!part.isJudged || this.#parts.length < 2) return null;
    const box = element("input", { type: "checkbox", checked: this.#marked.has(part), ariaLabel: `Wrong: ${part.name ?? part.text}` });
    box.onchange = () => {
      if (box.checked) this.#marked.add(part);
      else this.#marked.delete(part);
      for (const [owner, other] of this.#boxes) other.checked = this.#marked.has(owner);
      this.onChange();
    };
    this.#boxes.push([part, box]);
    return element("label.mark", { title: "Mark this as wrong" }, box, "Wrong");
  }

  // As a decision sends them. A field that its correction changes was wrong too.
  sent(changedPaths = []) {
    const wrong = this.#parts.filter((part) => this.#marked.has(part) || changedPaths.includes(part.path));
    return {
      wrong_spans: wrong.filter((part) => part.span).map((part) => part.span),
      wrong_paths: wrong.filter((part) => !part.span).map((part) => part.path),
    };
  }
}
