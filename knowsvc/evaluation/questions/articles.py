"""Questions from an operator's articles. A model writes each on one sentence, and without that it has no answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from markdown_it import MarkdownIt

from knowsvc.chat.draft import answer_of
from knowsvc.common.client import Client
from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.decoding import read_text
from knowsvc.protocol import Json
from knowsvc.text.sentences import Piece, split
from knowsvc.text.words import normalise

SUFFIXES = (".md", ".markdown", ".txt", ".rst")
MOST_SENTENCES = 400
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("list")
# The sets of the written questions. They mark those as a model's in a recording too.
ANSWERABLE, UNANSWERABLE = "model-written: answerable", "model-written: unanswerable"

_PASSAGE_WORDS = 120
_SENTENCE_WORDS = range(5, 60)
_ANSWER_WORDS = 6
_TWINS = 0.5
_INSTRUCTION = "Write a question that this sentence answers, and copy its short answer from the sentence.\n\n{}"
_EXAMPLES = {
    "Parcels to Norway take 9 working days.": "Q: How long do parcels to Norway take?\nA: 9 working days",
    "Only an owner can close a workspace.": "Q: Who can close a workspace?\nA: an owner",
    "Clean the filter with warm water every month.": "Q: What should I clean the filter with?\nA: warm water",
}
_WRITTEN = re.compile(r"Q:\s*(?P<question>[^\n]+[?？])\s*A:\s*(?P<answer>[^\n]+)")


@dataclass(frozen=True)
class ArticleSentence:
    """A sentence of an article, in the passage that holds it."""

    text: str
    passage: str


def read_sentences(folder: Path, encoding: str | None = None, limit: int | None = None) -> list[ArticleSentence]:
    """A seeded sample of the sentences that a question could be about, in the articles' order."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder: --from-docs takes a folder of articles")
    listed = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES and path.is_file())
    paths = [path for path in listed if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    texts = (read_text(path, encoding) for path in paths if path.read_bytes().strip())
    # A sentence that stands in many articles, such as a footer, counts once.
    sentences = list({each.text: each for text in texts for each in _sentences(text)}.values())
    if not sentences:
        raise DataError(f"{folder} has no sentences in files that end in {', '.join(SUFFIXES)}")
    chosen = Random(0).sample(range(len(sentences)), min(limit or MOST_SENTENCES, len(sentences)))
    return [sentences[at] for at in sorted(chosen)]


async def write_questions(sentence: ArticleSentence, writer: Client, fields: Json) -> list[Question]:
    """`fields` go into the writer's request. There is no question where what it wrote does not hold."""
    messages = []
    for example, written in _EXAMPLES.items():
        messages.append({"role": "user", "content": _INSTRUCTION.format(example)})
        messages.append({"role": "assistant", "content": written})
    messages.append({"role": "user", "content": _INSTRUCTION.format(sentence.text)})
    reply = await writer.complete({"messages": messages, "temperature": 0, "max_completion_tokens": 64, **fields})
    found = _WRITTEN.search(answer_of(reply["choices"][0]["message"].get("content") or ""))
    if not found:
        return []
    question, answer = found["question"].strip(), found["answer"].strip(' ."')
    if not _holds(sentence.text, answer) or _holds(question, answer) or len(answer.split()) > _ANSWER_WORDS:
        return []
    questions = [Question(question, (answer,), context=sentence.passage, set=ANSWERABLE, task="grounded")]
    rest = re.sub(" {2,}", " ", sentence.passage.replace(sentence.text, "")).strip()
    if len(rest.split()) > _SENTENCE_WORDS.start and not _holds(rest, answer) and Random(question).random() < _TWINS:
        questions.append(Question(question, context=rest, set=UNANSWERABLE, task="grounded"))
    return questions


def _plain(text: str, piece: Piece) -> str:
    """The text without its Markdown. Code and tables stay as they are."""
    if piece.is_prose or piece.block == "heading":
        inline = (child for block in _MARKDOWN.parse(text) for child in block.children or ())
        text = "".join(" " if child.type.endswith("break") else child.content for child in inline)
        # Emphasis may end after the sentence's stop, and so in the next piece.
        text = text.strip("*_")
    return " ".join(text.split())


def _sentences(article: str) -> Iterator[ArticleSentence]:
    pieces = [(_plain(article[each.start : each.end], each), each.is_prose) for each in split(article)]
    for group in _passages([(text, is_prose) for text, is_prose in pieces if text]):
        passage = "".join(f"{text} " if is_prose else f"{text}\n" for text, is_prose in group).strip()
        for text, is_prose in group:
            if is_prose and len(text.split()) in _SENTENCE_WORDS and not text.endswith("?"):
                yield ArticleSentence(text, passage)


def _passages(pieces: Sequence[tuple[str, bool]]) -> Iterator[list[tuple[str, bool]]]:
    """A long table or block of code is left out."""
    group: list[tuple[str, bool]] = []
    for text, is_prose in pieces:
        if len(text.split()) <= _PASSAGE_WORDS:
            group.append((text, is_prose))
        if sum(len(each.split()) for each, _ in group) >= _PASSAGE_WORDS:
            yield group
            group = []
    yield group


def _holds(text: str, words: str) -> bool:
    return bool(normalise(words)) and f" {normalise(words)} " in f" {normalise(text)} "
