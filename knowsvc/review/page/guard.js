// What keeps a slip of the hand from deciding anything, in the queue and in the history alike.

// Buttons work once they have been on screen for this long, which outlasts a double click.
const SEEN_MS = 700;

const watched = new Set();

export class Guard {
  isArmed = false;
  // The draft's end has been on screen.
  isRead = false;
  #draft;
  #timer;

  // `controls` is the node with the buttons, which may cover the lower part of the screen.
  constructor(controls, onChange) {
    Object.assign(this, { controls, onChange });
  }

  watch(draft) {
    this.#draft = draft;
    this.isRead = false;
    watched.add(this);
    forEachOnPage((guard) => guard.look());
    this.pause();
  }

  // For whenever other buttons come under the pointer.
  pause() {
    clearTimeout(this.#timer);
    this.isArmed = false;
    this.onChange();
    if (document.hidden) return;
    this.#timer = setTimeout(() => {
      this.isArmed = true;
      this.look();
      this.onChange();
    }, SEEN_MS);
  }

  look() {
    if (this.isRead || !this.#draft.checkVisibility() || this.hiddenBelow(this.#draft) > 0) return;
    this.isRead = true;
    this.onChange();
  }

  // How many pixels of a node are under the buttons, or below the screen.
  hiddenBelow(node) {
    const edge = Math.min(innerHeight, this.controls.getBoundingClientRect().top);
    return Math.floor(node.getBoundingClientRect().bottom - edge);
  }

  readOn() {
    const rest = Math.max(0, this.hiddenBelow(this.#draft) + 24);
    scrollBy(0, Math.min(rest, 0.6 * innerHeight));
    this.look();
    if (this.isRead) this.pause();
  }
}

function forEachOnPage(act) {
  for (const guard of watched) {
    if (guard.controls.isConnected) act(guard);
    else watched.delete(guard);
  }
}

for (const type of ["scroll", "resize"]) addEventListener(type, () => forEachOnPage((guard) => guard.look()));
document.addEventListener("visibilitychange", () => forEachOnPage((guard) => guard.pause()));

// A double click's second half does nothing to a decision's buttons, or to whatever the first half has put under it.
let clicked = null;
function refuseSecondClick(event) {
  const control = event.target.closest("label, button, summary, a");
  if (event.detail <= 1) {
    clicked = control;
  } else if (control && (control !== clicked || control.matches(".controls button"))) {
    event.preventDefault();
    event.stopPropagation();
  }
}
addEventListener("click", refuseSecondClick, true);
// Nor does a click leave the focus on such a button, where a typed space would press it.
addEventListener("mousedown", (event) => event.target.closest(".controls button, #undo") && event.preventDefault());
