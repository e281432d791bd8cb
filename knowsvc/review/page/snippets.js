// A request as code to copy. The key is read from the environment, and never written out.

const WIDTH = 88;

// JSON's strings and numbers are Python's and JavaScript's too. Only the three `words` differ.
function literal(value, words, step, indent) {
  if (!(value instanceof Object)) return typeof value === "string" ? JSON.stringify(value) : (words[value] ?? String(value));
  const [opening, closing] = Array.isArray(value) ? "[]" : "{}";
  const inner = indent + step;
  const named = ([name, each]) => (Array.isArray(value) ? "" : `${JSON.stringify(name)}: `) + literal(each, words, step, inner);
  const entries = Object.entries(value).map(named);
  const flat = opening + entries.join(", ") + closing;
  return inner.length + flat.length <= WIDTH && !flat.includes("\n") ? flat : `${opening}\n${inner}${entries.join(`,\n${inner}`)}\n${indent}${closing}`;
}

const json = (value) => literal(value, {}, "  ", "");
const python = (value) => literal(value, { true: "True", false: "False", null: "None" }, "    ", "    ");
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// `url` ends in /v1. A withheld JSON answer has no content, and a refusal instead.
export const SNIPPETS = {
  python: (url, { abstention, ...fields }, hasKey) => `${hasKey ? "import os\n\n" : ""}from openai import OpenAI

client = OpenAI(base_url=${python(url)}, api_key=${hasKey ? 'os.environ["KNOWSVC_API_KEY"]' : '"none"'})
choice = client.chat.completions.create(
${Object.entries({ ...fields, extra_body: { abstention } }).map(([name, value]) => `    ${name}=${python(value)},`).join("\n")}
).choices[0]
print(choice.message.content or choice.message.refusal, choice.knowledge["confidence"])`,

  javascript: (url, request, hasKey) => `const request = ${json(request)};
const response = await fetch(${json(`${url}/chat/completions`)}, {
  method: "POST",
  headers: { "Content-Type": "application/json"${hasKey ? ", Authorization: `Bearer ${process.env.KNOWSVC_API_KEY}`" : ""} },
  body: JSON.stringify(request),
});
const [choice] = (await response.json()).choices;
console.log(choice.message.content ?? choice.message.refusal, choice.knowledge.confidence);`,

  curl: (url, request, hasKey) => `curl ${quoted(`${url}/chat/completions`)} \\
  -H 'Content-Type: application/json' \\${hasKey ? '\n  -H "Authorization: Bearer $KNOWSVC_API_KEY" \\' : ""}
  -d ${quoted(json(request))}`,
};
