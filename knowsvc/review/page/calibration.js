// The calibration view: one release's live figures, and its reliability diagram.

import { call } from "./api.js";
import { $, count, element, percent } from "./dom.js";

const REFRESH_MS = 30_000;
const decimal = (value) => value.toFixed(2);
const FIGURES = [
  ["error_among_known", "Wrong among known", percent],
  ["coverage", "Known", percent],
  ["accuracy", "Right", percent],
  ["ece", "Calibration error (ECE)", decimal],
  ["auroc", "AUROC", decimal],
  ["brier", "Brier score", decimal],
];

export function calibrationView(onError) {
  let live = null;
  let fetched = -Infinity;

  async function load() {
    live = await call("GET", `calibration?days=${$("days").value}`);
    fetched = performance.now();
    const chosen = $("release").value || live.active;
    const releases = new Set([live.active, ...live.data.map((entry) => entry.release)]);
    const name = (id) => (id === live.active ? `${id} (active)` : id);
    $("release").replaceChildren(...[...releases].map((id) => new Option(name(id), id, false, id === chosen)));
    render();
  }

  function render() {
    const entry = live.data.find(({ release }) => release === $("release").value);
    const figures = entry?.weighted ?? entry?.unweighted;
    $("basis").textContent = basis(entry, live.audit_rate);
    $("basis").className = figures && !entry.weighted ? "biased" : "muted";
    $("figures").replaceChildren(...(figures ? FIGURES.map((figure) => tile(figures, ...figure)) : []));
    $("diagram").hidden = !figures;
    if (figures) $("plot").replaceChildren(diagram(figures.reliability));
  }

  $("release").onchange = render;
  $("days").onchange = () => load().catch(onError);
  return { refresh: async () => performance.now() - fetched > REFRESH_MS && load(), leave: () => (fetched = -Infinity) };
}

function basis(entry, auditRate) {
  if (!entry?.labels.total) return "No answer of this release has a label yet. Each decision in the queue adds one.";
  const { total, review, audit } = entry.labels;
  if (entry.weighted) {
    const worth = Math.round(entry.weighted.effective_labels);
    return `All answers, estimated from ${count(audit, "audit")} and ${count(review, "review")}, which weigh as much as ${count(worth, "random label")}.`;
  }
  const remedy = auditRate ? "once audits and reviews both have decisions" : "only with random audits: set KNOWSVC_AUDIT_RATE";
  return `These figures describe the ${count(total, "labelled answer")} alone, which are no fair sample. Figures for all answers appear ${remedy}.`;
}

function tile(figures, key, name, format) {
  const { value, low, high } = figures[key];
  const range = element("span", "muted", low === null ? "too few labels for a range" : `${format(low)} to ${format(high)}`);
  const figure = element("dd", "", element("b", "", value === null ? "–" : format(value)), range);
  return element("div", "card", element("dt", "", name), figure);
}

function diagram(bins) {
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
