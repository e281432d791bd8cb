// The playground: ask, see the verdict, move the threshold, and copy the request.

import { linkedProfile, linkProfile } from "./address.js";
import { get, post, Refusal, session } from "./api.js";
import { $, button, copyButton, element, fill, offer, percentBeside, prose, say } from "./dom.js";
import { KINDS } from "./examples.js";
import { complaint } from "./schema.js";
import { askForKey, onKey } from "./signin.js";
import { SNIPPETS } from "./snippets.js";
import { showTrimmed } from "./trimmed.js";
import { consequence, explanation, knowsAt, ruling } from "./verdict.js";

const TIME_LIMIT_MS = 180_000;
const MAX_TOKENS = 200;
const TEXTS = ["source", "question", "schema"];

const fields = $("ask").elements;
// What is typed under each kind, and the answer that it got, so that looking at another kind loses nothing.
let work, model, running;
// The threshold that the slider was moved to. Until then the server's own result is shown.
let tried = null;

const current = () => work[fields.kind.value];

function startAfresh() {
  work = Object.fromEntries(Object.entries(KINDS).map(([name, { start }]) => [name, { texts: { ...start } }]));
  showKind();
}

function showKind() {
  running?.abort();
  const { source, examples } = KINDS[fields.kind.value];
  for (const name of TEXTS) {
    $(name).hidden = !(name in current().texts);
    fields[name].value = current().texts[name] ?? "";
  }
  $("source").firstChild.textContent = source ?? "";
  const tryOut = (question) => {
    current().texts.question = fields.question.value = question;
    ask();
  };
  fill($("examples"), examples.length > 0 && element("h2", "Or try"), examples.map((each) => button("plain", each, () => tryOut(each))));
  say($("problem"), "");
  render();
}

async function connect() {
  const [models, profiles] = await Promise.all([get("models"), get("profiles")]);
  say($("model"), (model = models.data[0].id));
  offer(fields.profile, profiles.data.map(({ id }) => [id, id]));
  if (profiles.data.some(({ id }) => id === linkedProfile())) fields.profile.value = linkedProfile();
  $("profile").hidden = profiles.data.length < 2;
}

async function open() {
  let problem = "";
  try {
    await connect();
  } catch (error) {
    if (error.isAboutKey) return report(error);
    problem = error.message;
  }
  [$("playground").hidden, $("sign-out").hidden] = [false, !session.key];
  say($("problem"), problem);
}

function report(error) {
  if (!(error instanceof Refusal)) throw error;
  if (!error.isAboutKey) return say($("problem"), error.message);
  $("playground").hidden = true;
  askForKey(session.key ? "The server does not know that key." : "");
}

function fault({ texts }) {
  const empty = TEXTS.find((name) => name in texts && !texts[name].trim());
  if (empty) return [empty, "Fill this field in first."];
  const wrong = texts.schema && complaint(texts.schema, { type: "object" });
  return wrong ? ["schema", wrong.replace("The answer", "The schema")] : [];
}

async function ask() {
  const [asked, [field, problem]] = [current(), fault(current())];
  say($("problem"), problem ?? "");
  running?.abort();
  if (field) {
    forget(asked);
    return fields[field].focus();
  }
  const own = setRunning(new AbortController());
  try {
    if (!model) await connect();
    const { abstention, ...parts } = KINDS[fields.kind.value].request(asked.texts);
    const options = { ...abstention, ...(!$("profile").hidden && { profile: fields.profile.value }), sentences: true };
    const request = { model, ...parts, temperature: 0, max_tokens: MAX_TOKENS, abstention: options };
    const { message, knowledge, finish_reason } = await choiceFor(request, { mode: "flag" }, own.signal);
    Object.assign(asked, { request, answer: { ...parts, knowledge, draft: message.content ?? "", cut_off: finish_reason === "length" } });
    render();
    $("verdict").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (running === own) forget(asked);
    if (!own.signal.aborted) report(error);
  } finally {
    if (running === own) setRunning(null);
  }
}

async function choiceFor(request, options, ...signals) {
  const signal = AbortSignal.any([...signals, AbortSignal.timeout(TIME_LIMIT_MS)]);
  const sent = { ...request, abstention: { ...request.abstention, ...options, synthetic: true } };
  return (await post("chat/completions", sent, { signal, keepalive: false })).choices[0];
}

// An earlier verdict must not pass for that of what is asked now.
function forget(...kinds) {
  for (const kind of kinds) kind.answer = null;
  render();
}

function setRunning(controller) {
  $("stop").hidden = !controller;
  $("result").ariaBusy = controller ? "true" : null;
  $("send").firstChild.textContent = controller ? "The model is answering…" : "Ask";
  return (running = controller);
}

function render() {
  const { request, answer } = current();
  [$("welcome").hidden, $("verdict").hidden, $("code").hidden] = [Boolean(answer), !answer, !answer];
  if (!answer) return [$("ruling"), $("answer"), $("trimmed"), $("snippet")].forEach((part) => fill(part));
  const { knowledge } = answer;
  const threshold = tried ?? knowledge.threshold;
  const knows = knowsAt(knowledge, tried);
  $("verdict").className = `card ${{ true: "good", false: "weak", null: "" }[knows]}`;
  fill($("ruling"), ruling(knowledge, knows, threshold));
  fill($("answer"), explanation(answer, threshold));
  showTrimmed($("trimmed"), answer, knows, threshold, (options) => choiceFor(request, options));
  $("threshold").value = threshold ?? 1;
  say($("threshold-value"), threshold === null ? "None" : percentBeside(threshold, knowledge.confidence));
  fill($("consequence"), prose(consequence(knows, tried)));
  $("own-threshold").hidden = tried === null;
  const own = tried === null ? {} : { min_confidence: tried };
  const copied = { ...request, abstention: { mode: "abstain", ...own, ...request.abstention } };
  say($("snippet"), SNIPPETS[$("languages").querySelector(":checked").value](new URL("v1", location).href, copied, Boolean(session.key)));
}

$("ask").oninput = ({ target }) => {
  if (target.name === "kind") showKind();
  else if (TEXTS.includes(target.name)) current().texts[target.name] = target.value;
};
$("ask").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
$("ask").onkeydown = (event) => {
  const sends = event.ctrlKey || event.metaKey || (event.target === fields.question && !event.shiftKey);
  if (event.key === "Enter" && sends && !event.isComposing) $("ask").onsubmit(event);
};
$("stop").onclick = () => running.abort();
$("threshold").oninput = () => {
  tried = $("threshold").valueAsNumber;
  render();
};
$("own-threshold").onclick = () => {
  tried = null;
  render();
};
fields.profile.onchange = () => {
  running?.abort();
  linkProfile(fields.profile.value);
  tried = null;
  forget(...Object.values(work));
};
$("languages").oninput = render;
$("languages").after(copyButton($("snippet")));
$("sign-out").onclick = () => {
  startAfresh();
  $("playground").hidden = true;
  askForKey();
};
onKey(open);
startAfresh();
open();
