// Text only ever enters the page as a text node, so nobody's question can become markup.

export const $ = (id) => document.getElementById(id);

// `element("p.muted", {title: "A"}, "Text")`. The properties may be left out, and so may a child that is false or null.
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(made, children.shift());
  return fill(made, children);
}

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

// A shortcut is its keys as they are shown, and as a screen reader is told.
export function button(kind, label, onclick, shortcut) {
  const made = element(`button.${kind}`, { type: "button", onclick }, label);
  if (!shortcut) return made;
  made.append(element("kbd", { ariaHidden: "true" }, shortcut[0]));
  made.ariaKeyShortcuts = shortcut[1];
  return made;
}

// A live region is read aloud at each change, so the same text is not written twice.
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// Text in backticks becomes code.
export const prose = (text) => text.split("`").map((piece, at) => (at % 2 ? element("code", piece) : piece));

// Options are `[value, label]`. The choice stays if it is still offered, and an open list is not disturbed for nothing.
export function offer(select, options) {
  if (JSON.stringify([...select.options].map((each) => [each.value, each.text])) === JSON.stringify(options)) return;
  const chosen = select.value;
  const made = options.map(([value, label]) => new Option(label, value, false, value === chosen));
  fill(select, made);
}

// Rounding never turns "some" into none, or "most" into all.
export function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

// With as many decimals as it takes to tell a share from the one that it is compared with.
export function percentBeside(share, other) {
  if (other === null || share === other || percent(share) !== percent(other)) return percent(share);
  const written = (each, digits) => (100 * each).toFixed(digits);
  const digits = [1, 2, 3].find((each) => written(share, each) !== written(other, each)) ?? 4;
  return `${written(share, digits)}%`;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  if (seconds < 60) return "under a minute";
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} hours` : `${Math.floor(seconds / 86400)} days`;
}

export function moment(seconds) {
  const date = new Date(1000 * seconds);
  const text = date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return element("time", { dateTime: date.toISOString() }, text);
}

// A confidence as a bar and a number. With a threshold, the bar is coloured by its side of it.
export function meter(confidence, threshold = null) {
  const side = threshold === null ? "" : confidence >= threshold ? "good" : "weak";
  const bar = element("i", { ariaHidden: "true" });
  bar.style.setProperty("--share", `${100 * confidence}%`);
  return element(`span.meter.${side}`, bar, element("b", percentBeside(confidence, threshold)));
}

// The clipboard's own API is missing on a plain-HTTP address, where many internal servers are.
export function copyButton(source) {
  const copy = button("small", "Copy", () => {
    getSelection().selectAllChildren(source);
    if (!document.execCommand("copy")) return;
    getSelection().removeAllRanges();
    copy.textContent = "Copied";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  });
  return copy;
}
