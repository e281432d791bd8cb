// The queue's keys. One key by itself is a command, and several in a row are someone typing a correction.

const BURST_MS = 700;

// `queue.press` runs a letter's command, and says whether there is one. `queue.type` gets text.
export function listenForKeys(queue) {
  let [typed, last] = ["", -Infinity];
  document.addEventListener("keydown", (event) => {
    const inField = event.target.matches("textarea, select, input:not([type=checkbox])");
    if (!queue.takesKeys() || inField || event.key.length !== 1 || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.timeStamp - last > BURST_MS) typed = "";
    if (event.key === " " && !typed) return;
    event.preventDefault();
    if (event.repeat) return;
    [typed, last] = [typed + event.key, event.timeStamp];
    if (/^(.)\1+$/.test(typed)) return; // A key that is tapped twice is one command.
    const letter = event.shiftKey ? null : event.key.toLowerCase();
    const isCommand = (typed.length === 1 || /^.u$/i.test(typed)) && queue.press(letter);
    if (!isCommand) queue.type(typed);
    if (!isCommand || letter === "c") last = -Infinity;
  });
}
