"""Find the passages of a request: the text that it gives the model to answer from."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from knowsvc.text.words import Span
from knowsvc.word_rules.listing import listings
from knowsvc.word_rules.pieces import Piece, pieces
from knowsvc.word_rules.text.calculations import is_word_problem
from knowsvc.word_rules.text.terms import content_keys

# How many words of fact make a passage of text that has no label.
_BESIDE_QUESTION = 5  # in a paragraph of its own
_IN_SYSTEM_MESSAGE = 10
_IN_EARLIER_TURN = 25  # where it could be conversation
_RUN_ON = 60  # on the question's own line, where it could be the question's preamble
_LONGEST_QUESTION = 40

_MARKS = ("source_label", "source_tag", "ask_label", "end_tag")
_ASKING = ("question", "instruction", "order", "ask_label")
_SORTS = re.compile(
    r"(?i)\b(?:classif|categori[sz]|label|route\b|intent\b|(?:answer|reply|respond)(?: only)? with\b"
    r"|(?:choose|pick|select|assign|output|return) (?:exactly |only )?(?:one\b|the (?:\w+ )?(?:category|topic)))"
)
_EXCHANGE = re.compile(r"(?i)\W*(?:q|question|(?P<answer>a|answer))\W*")
# In a system message, a statement with one of these describes the conversation and not the world.
_ABOUT_CONDUCT = re.compile(
    r"(?i)\b(?:the user|answers|responses|replies|assistant|conversation|tone|polite\w*|empath\w+|concise\w*"
    r"|it(?: is|['’]s) (?:\w+ )?(?:important|essential|crucial|fine|okay|better) (?:to|that))\b"
)
_POINTS_TO_SOURCE = re.compile(
    r"(?i)\b(?:th(?:e|is)|above|following|given) (?:context|passage|text|article|paragraph|excerpt)\b(?! of)"
    r"|\bread (?:this|the following)\b|\bsummari[sz]e\b"
)


class Reading:
    """A user's or a system message, parted into its passages, its options and the rest.

    `question` is what another message asks; without it, this message is the one that asks.
    """

    def __init__(self, text: str, *, from_user: bool, question: str | None = None) -> None:
        self._text, self._from_user, self._question = text, from_user, question
        self._pieces = list(pieces(text))
        self._keep_common_questions()
        self.options = self._take_options()
        if question is None:
            self._mark_question()
        labelled, bare, marks = list[list[Piece]](), list[list[Piece]](), list[Piece]()
        for label, own in self._sections():
            if label is None:
                bare += _runs(own)
            elif label.kind != "ask_label":
                labelled += filter(None, [own if label.kind == "source_tag" else _trimmed(own)])
            if label and self._size([label]) <= 3:
                marks.append(label)
        self.passages: list[Span] = sorted((run[0].start, run[-1].end) for run in labelled + self._enough(bare))
        self._left_out = sorted([*self.passages, *((each.start, each.end) for each in marks)]) if self.passages else []

    @property
    def rest(self) -> str:
        """The message without its passages and their labels."""
        edges = [0, *(edge for span in self._left_out for edge in span), len(self._text)]
        parts = (self._text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        if not self._left_out:
            return self._text.strip()
        lines = (line.strip().strip("`").removeprefix('"""').strip() for part in parts for line in part.splitlines())
        return "\n".join(line for line in lines if any(map(str.isalnum, line)))

    def _keep_common_questions(self) -> None:
        """Within a source, a "Q:" that has its "A:" is part of the text. So is any label within a source's tag."""
        exchanges = {
            at: found
            for at, each in enumerate(self._pieces)
            if each.kind == "ask_label" and (found := _EXCHANGE.fullmatch(self._text, each.start, each.end))
        }
        filled = (at for at, found in exchanges.items() if found["answer"] and at + 1 < len(self._pieces))
        last_answer, under = max(filled, default=-1), ""
        for at, each in enumerate(self._pieces):
            is_answered = at in exchanges and at <= last_answer and (under == "source_label" or not self._from_user)
            is_tagged = under == "source_tag" and each.kind in _MARKS and self._text[each.start] != "<"
            if is_answered or is_tagged:
                self._pieces[at] = each._replace(kind="fact")
            elif each.kind in _MARKS:
                under = each.kind

    def _take_options(self) -> tuple[str, ...]:
        """The first list that is put to the model, and is not part of a passage. It is marked as an instruction."""
        every = self._pieces
        last_told = max((at for at, each in enumerate(every) if each.kind in ("fact", "question")), default=-1)
        for options, (start, end) in listings(self._text):
            first = bisect_right(every, start, key=lambda each: each.end)
            stop = bisect_left(every, end, key=lambda each: each.start)
            lead = every[max(0, first - 1) : first + 1]
            if self._from_user:
                is_put = stop > last_told or any(each.kind in _ASKING for each in lead)
            else:
                is_put = bool(_SORTS.search(self._text, max(0, start - 300), end + 200))
            if is_put:
                every[first:stop] = [each._replace(kind="instruction") for each in every[first:stop]]
                return options
        return ()

    def _sections(self) -> Iterator[tuple[Piece | None, list[Piece]]]:
        """The pieces under each label, and those under none. A label for what is asked holds for one paragraph."""
        label: Piece | None = None
        own: list[Piece] = []
        for piece in self._pieces:
            if piece.kind in _MARKS or (piece.breaks > 1 and own and label and label.kind == "ask_label"):
                yield label, own
                if piece.kind == "end_tag":
                    yield piece, []
                label, own = piece if piece.kind in _MARKS[:3] else None, []
            if piece.kind not in _MARKS:
                own.append(piece)
        yield label, own

    def _mark_question(self) -> None:
        """Mark what is asked. It stands under its label, or else last or first, and may lack a question mark."""
        sections = [(label.kind if label else None, own) for label, own in self._sections() if own]
        loose = [piece for kind, own in sections if kind in (None, "source_label") for piece in own]
        labelled = [piece for kind, own in sections if kind == "ask_label" for piece in own]
        asked = labelled
        if loose and not any(each.kind == "question" for each in labelled):
            asked = [*labelled, *self._loose_question(loose, must_find=not labelled)]
        starts = {each.start for each in asked}
        self._pieces = [each._replace(kind="asked") if each.start in starts else each for each in self._pieces]

    def _loose_question(self, loose: list[Piece], *, must_find: bool) -> list[Piece]:
        lines = _lines(loose)
        facts = [at for at, each in enumerate(loose) if each.kind == "fact"] or [len(loose)]
        tail = next((at for at in range(facts[-1], len(loose)) if loose[at].kind == "question"), None)
        if tail is not None:
            line = next(line for line in reversed(lines) if line[0].start <= loose[tail].start)
            is_preamble = line is not lines[0] and line[0].breaks and self._size(line) < _RUN_ON
            return loose[loose.index(line[0]) if is_preamble else tail :]
        for line in _lines(loose[: facts[0]]):
            if any(each.kind == "question" for each in line):
                return line
        edges = [line for line in (lines[-1], lines[0]) if line[0].breaks and self._size(line) <= _LONGEST_QUESTION]
        if len(lines) == 1 or not edges:
            return []
        for line in edges:
            if any(each.kind == "question" for each in line):
                return line
        edges = [line for line in edges if line[0].kind not in ("instruction", "order")]
        is_instructed = any(each.kind in ("instruction", "order") for each in (lines[0][0], lines[-1][0]))
        if is_instructed:  # Then only what looks like a search query is asked.
            edges = [line for line in edges if line[0].breaks > 1 and self._text[line[-1].end - 1].isalnum()]
        return min(edges, key=self._size, default=[]) if must_find else []

    def _enough(self, runs: list[list[Piece]]) -> list[list[Piece]]:
        """These runs of text without a label, if they are more than a persona, a remark or a question's preamble."""
        facts = [each for run in runs for each in run if each.kind == "fact"]
        if not self._from_user:
            facts = [each for each in facts if not _ABOUT_CONDUCT.search(self._text, each.start, each.end)]
        if not facts:
            return []
        told, size = self._joined(facts), self._size(facts)
        asked = [each for each in self._pieces if each.kind == "asked"]
        asked = asked or [each for each in self._pieces if each.kind == "question" and self._question is None]
        is_apart = not asked or _are_apart(self._text, (facts[0].start, facts[-1].end), asked)
        question = self._joined(asked) if self._question is None else self._question
        if self._from_user and is_word_problem(told, question, apart=is_apart):
            return []
        if self._from_user and self._is_pointed_to(facts):
            return runs
        if self._from_user and size < self._size(each for run in runs for each in run if each.kind == "personal"):
            return []
        if size >= self._least_size(told, is_apart):
            return runs
        wanted = content_keys(question)
        shared = len(wanted & content_keys(told))
        return runs if shared >= 2 and shared >= 0.7 * len(wanted) else []

    def _is_pointed_to(self, facts: list[Piece]) -> bool:
        """The message speaks of "this text", or labels both it and the question in words that no list holds."""
        others = [each for each in self._pieces if each.kind != "fact"]
        if facts[0].has_label and any(each.has_label and each.kind == "asked" for each in others):
            return True
        return bool(_POINTS_TO_SOURCE.search(self._joined(others)))

    def _least_size(self, told: str, is_apart: bool) -> int:
        if not self._from_user:
            return _BESIDE_QUESTION if any(map(str.isdigit, told)) else _IN_SYSTEM_MESSAGE
        if self._question is not None:
            return _IN_EARLIER_TURN
        return _BESIDE_QUESTION if is_apart and len(_lines(self._pieces)) > 1 else _RUN_ON

    def _joined(self, some: Iterable[Piece]) -> str:
        return " ".join(self._text[each.start : each.end] for each in some)

    def _size(self, some: Iterable[Piece]) -> int:
        """In words. Where a script sets no spaces, its bytes stand in for them."""
        text = self._joined(some)
        return len(text.split()) if text.isascii() else max(len(text.split()), len(text.encode(errors="replace")) // 8)


def _lines(own: list[Piece]) -> list[list[Piece]]:
    lines: list[list[Piece]] = []
    for piece in own:
        if piece.breaks or not lines:
            lines.append([])
        lines[-1].append(piece)
    return lines


def _trimmed(own: list[Piece]) -> list[Piece]:
    """What stands under a source's label, without the question and the instructions at either end."""
    kept = [at for at, each in enumerate(own) if each.kind not in ("instruction", "asked")]
    return own[kept[0] : kept[-1] + 1] if kept else []


def _runs(own: list[Piece]) -> Iterator[list[Piece]]:
    """The stretches from one line of fact to another that no instruction interrupts."""
    run: list[Piece] = []
    for piece in [*own, Piece("instruction", 0, 0, 2)]:
        if piece.kind not in ("instruction", "asked"):
            run.append(piece)
            continue
        lines = _lines(run)
        if telling := [at for at, line in enumerate(lines) if any(each.kind == "fact" for each in line)]:
            yield [each for line in lines[telling[0] : telling[-1] + 1] for each in line]
        run = []


def _are_apart(text: str, told: Span, asked: list[Piece]) -> bool:
    """Whether a line ends between what is told and what is asked, or within it where the question stands inside."""
    return "\n" in (text[told[1] : asked[0].start] or text[asked[-1].end : told[0]] or text[told[0] : told[1]])
