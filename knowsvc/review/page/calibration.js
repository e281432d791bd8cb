// The calibration view: whether the flag can be trusted, and the figures that enough audits stand behind.

import { get } from "./api.js";
import { diagram } from "./diagram.js";
import { $, button, capitalised, count, element, fill, offer, percent, prose } from "./dom.js";

const REFRESH_MS = 30_000;
const decimal = (value) => value.toFixed(2);
const FIGURES = [
  ["error_among_known", "Wrong among known", percent, "Of the answers with knows: true."],
  ["error_among_others", "Wrong among the rest", percent, "Of those that the flag holds back."],
  ["coverage", "Known", percent, "Of all answers."],
  ["accuracy", "Right", percent, "Of all answers."],
  ["auroc", "AUROC", decimal, "0.5 is a coin toss, and 1 is perfect."],
  ["ece", "Calibration error", decimal, "How far the confidence is from the truth."],
];
const ANSWERS = {
  yes: ["good", "Yes"],
  probably: ["good", "Probably"],
  partly: ["weak", "In part"],
  no: ["bad", "No"],
  unknown: ["", "Too early"],
};

export function calibrationView(onError) {
  const { profile, release, task, days } = $("calibration-filters").elements;
  let [live, fetched, latest, serving] = [null, -Infinity, 0];

  async function load() {
    const turn = ++latest;
    const reply = await get("calibration", { days: days.value, profile: profile.value });
    if (turn !== latest) return;
    [live, fetched] = [reply, performance.now()];
    const others = live.data.map((entry) => entry.release).filter((id) => id !== live.active);
    offer(release, [["", `${live.active} (active)`], ...others.map((id) => [id, id])]);
    render();
  }

  function render() {
    const whole = live.data.find((entry) => entry.release === (release.value || live.active));
    offer(task, [["", "All tasks"], ...Object.keys(whole.tasks).map((name) => [name, capitalised(name)])]);
    const entry = whole.tasks[task.value] ?? whole;
    const choose = (name) => () => {
      task.value = name;
      render();
    };
    const ready = FIGURES.some(([name]) => entry.ready.includes(name));
    fill($("trust"), trust(entry, !release.value));
    fill(
      $("figures"),
      ready && element("dl.tiles", FIGURES.map((figure) => tile(entry, ...figure))),
      element("p.basis.muted", basis(entry, live.days)),
      element(
        "div.panels",
        entry.ready.includes("reliability") && reliability(entry.weighted.reliability),
        entry === whole && Object.keys(whole.tasks).length > 1 && byTask(whole.tasks, choose),
      ),
    );
  }

  // The last figures go at once, or a failure would leave them under the new choice.
  function clear(...instead) {
    [live, fetched, latest] = [null, -Infinity, latest + 1];
    fill($("trust"), instead);
    fill($("figures"));
  }

  $("calibration-filters").onchange = ({ target }) => {
    if (target !== days && target !== profile) return live && render();
    clear(element("p.card.trust.muted", { role: "status" }, "Waiting for the server's figures…"));
    load().catch(onError);
  };
  return {
    // Asking which release serves is cheap, so a promotion shows before the figures are due.
    async refresh() {
      const [before, now] = [serving, (await get("../ready").catch(() => null))?.release];
      serving = now;
      if (now !== before || performance.now() - fetched > REFRESH_MS) await load();
    },
    leave: () => (fetched = -Infinity),
    clear: () => clear(),
  };
}

// Nothing can be done for a release that no longer serves.
function trust({ trust: { answer, sentence, next_step: step } }, isActive) {
  return element(
    `div.card.trust.${ANSWERS[answer][0]}`,
    element("h2", "Can the flag be trusted?"),
    element("p.sentence", prose(sentence)),
    isActive && element("p.step", element("b", "Next: "), prose(step)),
  );
}

function basis({ labels, ready, weighted, unweighted, no_claim: noClaim }, days) {
  const period = `the last ${days === 1 ? "day" : count(days, "day")}`;
  const sentences = [];
  if (ready.length) {
    const worth = count(Math.round(weighted.effective_labels), "random label");
    const reviews = labels.review ? ` and ${count(labels.review, "review")}, which together weigh as much as ${worth}` : "";
    sentences.push(`Estimated for all answers of ${period}, from ${count(labels.audit, "audit")}${reviews}.`);
    sentences.push("Each range is a 95% interval.");
  } else if (labels.total) {
    const right = Math.round(unweighted.accuracy.value * labels.total);
    const sources = [count(labels.audit, "audit"), count(labels.review, "review"), `${labels.total - labels.audit - labels.review} from applications`];
    sentences.push(`In ${period}, ${right} of ${count(labels.total, "labelled answer")} were right (${sources.join(", ")}).`);
    sentences.push("Only enough random audits can speak for all answers, so no figure is shown yet.");
  }
  if (noClaim.labels) sentences.push(`Among replies that seemed to claim nothing, ${noClaim.wrong} of ${noClaim.labels} were wrong.`);
  return sentences.join(" ");
}

function estimate(entry, name, format) {
  const awaitsReview = entry.waiting.review > 0 && entry.labels.review === 0 && entry.weighted?.[name].value === null;
  if (!entry.ready.includes(name)) return [element("b.muted", "–"), element("span.muted", awaitsReview ? "decide a review first" : "too few audits")];
  const { value, low, high } = entry.weighted[name];
  return [element("b", format(value)), element("span.muted", `${format(low)} to ${format(high)}`)];
}

const tile = (entry, name, title, format, meaning) =>
  element("div.card", element("dt", title), element("dd", estimate(entry, name, format)), element("dd.meaning", meaning));

function reliability(bins) {
  const told = "Each point is about a tenth of the answers. On the diagonal the confidence is true, and below it the model is too sure.";
  return element("figure.card", element("h2", "Is the confidence true?"), diagram(bins), element("figcaption.muted", told));
}

function byTask(tasks, choose) {
  const head = element("tr", ["Task", "Trusted?", "Wrong among known", "Audits"].map((name) => element("th", name)));
  const row = ([name, entry]) => {
    const [tone, word] = ANSWERS[entry.trust.answer];
    const cells = [button("plain", capitalised(name), choose(name)), element(`span.tag.${tone}`, word), estimate(entry, "error_among_known", percent)];
    return element("tr", [...cells, entry.labels.audit.toLocaleString("en")].map((cell) => element("td", cell)));
  };
  return element("section.card", element("h2", "By task"), element("table", element("thead", head), element("tbody", Object.entries(tasks).map(row))));
}
