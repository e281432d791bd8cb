// What a long prompt asks, in a line or two. It goes by layout and punctuation, and by what other prompts have too.

import { textOf } from "./parts.js";

const SHORT = 200;

export const questionOf = (item) => item.messages.findLast((message) => message.role === "user") ?? item.messages.at(-1);

// The line that asks, or else the prompt's two ends.
export function excerptOf(text) {
  const paragraphs = paragraphsOf(text);
  const [asked] = questionsIn(paragraphs);
  return asked ? clipped(asked, SHORT) : ends(paragraphs.flat(), SHORT / 2);
}

// A line that several prompts have is their template's or an article's, and tells none of them from another.
export class Titles {
  #prompts = new Set();
  #counts = new Map();

  learn(item) {
    const text = textOf(questionOf(item));
    if (this.#prompts.has(text)) return;
    this.#prompts.add(text);
    for (const line of new Set(paragraphsOf(text).flat())) this.#counts.set(line, (this.#counts.get(line) ?? 0) + 1);
  }

  of(item) {
    const text = textOf(questionOf(item)).trim();
    if (text.length <= SHORT / 2) return text;
    const paragraphs = paragraphsOf(text);
    const isOwn = (line) => (this.#counts.get(line) ?? 1) === 1;
    const questions = questionsIn(paragraphs);
    const asked = questions.find(isOwn);
    if (asked) return clipped(asked, SHORT);
    const own = paragraphs.flat().filter(isOwn);
    if (!own.length) return excerptOf(text);
    return ends([...own, ...questions.slice(0, 1)], SHORT / 3);
  }
}

// Each is a list of lines, where a long line counts by its sentences.
function paragraphsOf(text) {
  const sentences = (line) => (line.length > SHORT ? line.split(/(?<=[.!?؟])\s+|(?<=[。！？])/) : line);
  const lines = (paragraph) => paragraph.split("\n").flatMap(sentences).map((line) => line.trim()).filter(Boolean);
  return text.split(/\n[ \t\r]*\n/).map(lines).filter((each) => each.length > 0);
}

// The likeliest first. A question tends to come after its passages or before them, and those may have questions too.
function questionsIn(paragraphs) {
  const inOrder = [...paragraphs.slice(-1), ...paragraphs.slice(0, 1), ...paragraphs.slice(1, -1).reverse()];
  return inOrder.flatMap((lines) => lines.toReversed()).filter((line) => /[?？؟](?!\w)/.test(line));
}

function ends(lines, length) {
  if (lines.length < 2) return clipped(lines[0] ?? "", 2 * length);
  return `${clipped(lines[0], length).replace(/ …$/, "")} … ${clipped(lines.at(-1), length)}`;
}

export function clipped(text, length) {
  if (text.length <= length) return text;
  return `${text.slice(0, length).replace(/\s\S{0,20}$|[\ud800-\udbff]$/, "")} …`;
}
