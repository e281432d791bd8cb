// Text with ranges marked in it. A range is `{start, end, name}`, and its name becomes a class.

import { button, count, element } from "./dom.js";

// A folded stretch keeps this many characters at each end.
const CONTEXT = 160;
// Each pattern's groups are the opening sign, the text, and the closing sign.
const MARKDOWN = {
  block: /^(```.*\n)([^]*?)(^```$|(?![^]))/gm,
  table: /^()((?:\|.*\|\n?){2,})()/gm,
  code: /(`)([^`\n]+)(`)/g,
  heading: /^(#{1,6} )(.+)()/gm,
  bold: /(?<![\w*])(\*\*)(?=\S)([^*\n]+)(\*\*)(?![\w*])/g,
};

// The server counts code points, and JavaScript counts UTF-16 units.
export function range(text, { start, end }, name) {
  if (!/[\ud800-\udfff]/.test(text)) return { start, end, name };
  const points = [...text];
  const before = points.slice(0, start).join("").length;
  return { start: before, end: before + points.slice(start, end).join("").length, name };
}

// Markdown's signs stay on screen, since a reviewer answers for every character.
export function markdown(text) {
  const found = [];
  for (const [name, pattern] of Object.entries(MARKDOWN)) {
    const taken = found.filter((each) => each.name === "block" || each.name === "code");
    for (const { index, 0: whole, 1: opening, 3: closing } of text.matchAll(pattern)) {
      const [start, end] = [index + opening.length, index + whole.length - closing.length];
      if (taken.some((each) => each.start <= start && start <= each.end)) continue;
      found.push({ start: index, end: start, name: "sign" }, { start, end, name });
      found.push({ start: end, end: end + closing.length, name: "sign" });
    }
  }
  return found;
}

// A stretch with no mark is folded if it is longer than `foldFrom`.
export function marked(text, ranges, foldFrom = Infinity) {
  const cuts = [...new Set([0, text.length, ...ranges.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((end, at) => {
    const piece = text.slice(cuts[at], end);
    const names = ranges.filter((each) => each.start <= cuts[at] && end <= each.end).map((each) => each.name);
    if (!names.length) return piece.length > foldFrom ? folded(piece) : piece;
    return element(`${names.some((name) => name.startsWith("is-")) ? "mark" : "span"}.${names.join(".")}`, piece);
  });
  return element("p.text", { dir: "auto" }, pieces);
}

// A stretch of a text, with those of the text's ranges that reach into it.
export function markedSlice(text, start, end, ranges) {
  const within = ranges.filter((each) => each.start < end && each.end > start);
  const moved = within.map((each) => ({ ...each, start: Math.max(each.start, start) - start, end: Math.min(each.end, end) - start }));
  return marked(text.slice(start, end), moved);
}

function folded(text) {
  const points = [...text];
  const middle = points.slice(CONTEXT, -CONTEXT);
  const more = button("fold", count(middle.length, "more character"), () => more.replaceWith(middle.join("")));
  return [points.slice(0, CONTEXT).join(""), more, points.slice(-CONTEXT).join("")];
}
