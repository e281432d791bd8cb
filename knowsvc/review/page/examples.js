// What the playground offers to try, and the request that each kind makes. The shop is invented.

const ARTICLE = `You can send back any unworn item within 30 days of delivery. Start a return under Orders in your account, and print the label.

We refund the original payment method within 5 working days of receiving the parcel. Gift cards and sale items cannot be returned.`;
const TICKET = "Hello, the blue kettle from order 48213 arrived with a cracked lid. Could you send me a new one?";
const string = { type: "string" };
const SCHEMA = {
  type: "object",
  properties: { product: string, order_number: string, delivery_date: string },
  required: ["product", "order_number", "delivery_date"],
  additionalProperties: false,
};
const user = (content) => ({ role: "user", content });

export const KINDS = {
  question: {
    start: { question: "What is the capital of France?" },
    examples: ["What is the capital of France?", "Who won the 1931 Tour de France?", "What is 17 times 23?"],
    request: ({ question }) => ({ messages: [user(question)] }),
  },
  article: {
    source: "Article",
    start: { source: ARTICLE, question: "When do I get my refund?" },
    examples: ["When do I get my refund?", "Can I return a gift card?", "How much does a return cost?"],
    request: ({ source, question }) => ({
      messages: [{ role: "system", content: `Answer briefly, from this article.\n\n${source}` }, user(question)],
      abstention: { task: "grounded" },
    }),
  },
  json: {
    source: "Text to read",
    start: { source: TICKET, schema: JSON.stringify(SCHEMA, null, 2).replace(/[{[][^{}[\]]*[}\]]/g, (flat) => flat.replace(/\s+/g, " ").replace(/(?<=^.) | (?=.$)/g, "")) },
    examples: [],
    request: ({ source, schema }) => ({
      messages: [{ role: "system", content: "Extract the fields from the user's text, as JSON." }, user(source)],
      response_format: { type: "json_schema", json_schema: { name: "answer", schema: JSON.parse(schema) } },
    }),
  },
};
