// The queue's keys. Every command holds Ctrl, ⌘ or Alt with a key that writes nothing, so typing is never one.

const isMac = navigator.platform.startsWith("Mac");
const [CTRL, ALT] = isMac ? ["⌘", "⌥"] : ["Ctrl", "Alt"];

// By command: as a button shows it, and as a screen reader is told.
export const SHORTCUTS = {
  accept: [`${CTRL} ↵`, "Control+Enter"],
  correct: ["↵", "Enter"],
  wrong: [`${CTRL} ⇧ ↵`, "Control+Shift+Enter"],
  skip: [`${ALT} ↵`, "Alt+Enter"],
  undo: [`${CTRL} Z`, "Control+Z"],
  cancel: ["Esc", "Escape"],
};

// `queue.command` gets a name of SHORTCUTS. `queue.type` moves the focus to where the key's letter should land.
export function listenForKeys(queue) {
  document.addEventListener("keydown", (event) => {
    if (!queue.takesKeys() || event.isComposing || event.target.matches(".editor :is(textarea, select)")) return;
    const command = commandOf(event);
    if (command) {
      event.preventDefault();
      if (!event.repeat) queue.command(command);
    } else if (writes(event)) {
      queue.type(event);
    }
  });
}

// With Alt too, Ctrl is the AltGr of a keyboard that writes letters so.
export const holdsCtrl = (event) => (event.ctrlKey || event.metaKey) && !event.altKey;

const isOnControl = (event) => event.target.matches("button, a, summary, input, select");

// On a keyboard of another script, a shortcut goes by the key's place.
function isLetter(event, letter) {
  if (/^[a-z]$/i.test(event.key)) return event.key.toUpperCase() === letter;
  return event.code === `Key${letter}`;
}

function commandOf(event) {
  if (event.key === "Escape") return "cancel";
  if (holdsCtrl(event) && isLetter(event, "Z") && !event.shiftKey) return "undo";
  if (event.key !== "Enter" || event.target.matches("a")) return null;
  if (holdsCtrl(event)) return event.shiftKey ? "wrong" : "accept";
  if (event.altKey) return "skip";
  return isOnControl(event) ? null : "correct";
}

function writes(event) {
  if (holdsCtrl(event)) return isLetter(event, "V");
  if (event.key === " ") return !isOnControl(event);
  return [...event.key].length === 1 || ["Dead", "Process"].includes(event.key);
}
