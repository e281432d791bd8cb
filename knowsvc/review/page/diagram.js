// The reliability diagram: the share of right answers at each confidence.

import { count, percent } from "./dom.js";

export function diagram(bins) {
  const x = (share) => 56 + 320 * share;
  const y = (share) => 330 - 320 * share;
  const line = (name, x1, y1, x2, y2) => shape("line", { class: name, x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2) });
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((at) => [
    line("grid", at, 0, at, 1),
    line("grid", 0, at, 1, at),
    shape("text", { x: x(at), y: y(0) + 18, "text-anchor": "middle" }, percent(at)),
    shape("text", { x: x(0) - 8, y: y(at) + 4, "text-anchor": "end" }, percent(at)),
  ]);
  const points = bins.flatMap(({ confidence, accuracy, labels }) => {
    const told = `${percent(confidence)} confident, ${percent(accuracy.value)} right, from ${count(labels, "label")}`;
    return [
      line("interval", confidence, accuracy.low, confidence, accuracy.high),
      shape("circle", { cx: x(confidence), cy: y(accuracy.value), r: 4.5 }, shape("title", {}, told)),
    ];
  });
  return shape(
    "svg",
    { viewBox: "0 0 400 375", role: "img", "aria-label": "The share of right answers at each confidence" },
    ...grid,
    line("ideal", 0, 0, 1, 1),
    ...points,
    shape("text", { x: x(0.5), y: 370, "text-anchor": "middle" }, "Confidence"),
    shape("text", { transform: `translate(10 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" }, "Right answers"),
  );
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}
