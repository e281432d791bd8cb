"""Find the marks of a reply that say nothing: emphasis, code ticks, heading and list marks, and citations."""

import re
from collections.abc import Iterator

from knowsvc.text.words import Span

_ANY_MARK = re.compile(r"[*_`#\[(【（•>+-]|[0-9][.)] ")
# Code and displayed maths come first, because nothing inside them is a mark.
_VERBATIM = re.compile(
    r"^ {0,3}(?P<fence>```[\w+#-]{0,20}[ \t]*(?:\r?\n|\Z))(?s:.*?)(?:(?P<closing>\r?\n {0,3}```)|\Z)"
    r"|(?<!`)(?P<ticks>`{1,3})[^`\n]+(?P<closing_ticks>(?P=ticks))(?!`)"
    r"|\$\$[^$]+\$\$",
    re.MULTILINE,
)
_HEADING = re.compile(r"^ {0,3}(?:#{1,6} +(?=\S)|> (?=[^\W\d])|(?:-{3,}|\*{3,})[ \t]*$)", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*(?:[-*•]|\+(?= [^\W\d]{2})) +(?=(?P<first>\S))", re.MULTILINE)
_NUMBERED = re.compile(r"^[ \t]*[0-9]{1,2}[.)] +(?=\S)", re.MULTILINE)
_EMPHASIS = re.compile(r"\*+|_+|\n\n")

_SOURCE = r"(?:source|doc(?:ument)?|passage|ref(?:erence)?|context|chunk|snippet|excerpt|cite|citation)s?"
_NUMBERS = r"[1-9][0-9]?(?:(?:, ?|[-–]| and )[1-9][0-9]?){0,5}"
_CITATION = re.compile(
    rf"(?i) ?(?:[\[(（](?:see "
    rf"|from )?{_SOURCE}(?:[ _#-]{{0,2}}[0-9]{{1,3}}(?:(?:, ?| and )(?:{_SOURCE} ?)?[0-9]{{1,3}})"
    r"{0,5}|: [^\[\]()\n]{1,80})[\])）]"
    r"|\[\^\w{1,12}\^?\]|【[0-9]{1,3}(?::[0-9]{1,3})?†[^【】\n]{0,80}】"
    rf"|(?P<bare>\[\[{_NUMBERS}\]\]|\[{_NUMBERS}\]|【{_NUMBERS}】))(?:\(https?://[^\s()]{{1,300}}\))?"
)
# After these, a number in brackets is the sentence's own value, or an index.
_VALUE_FOLLOWS = re.compile(
    r"(?:[=:：,(\[+×是为]|(?<= )[*/-]|\b(?i:is|are|was|be|becomes?|equals|returns?|gives|prints|outputs|yields|gets?"
    r"|to|of|in|and|or|the|list|array|vector|interval|range|option|answer|index))[*_]{0,3} ?\Z"
    r"|(?:\b[a-z_]\w*|\b[A-Z]\w?|\b[A-Z_]+|\])\Z",
    re.ASCII,
)
_CLAUSE_ENDS = re.compile(r"[.,;!?。，；\n\[]| [A-Z]|\Z")


def markup_spans(text: str) -> list[Span]:
    """The marks, in order and apart. A citation's span takes in the space before it."""
    if not _ANY_MARK.search(text):
        return []
    spans = [
        found.span(name)
        for found in _VERBATIM.finditer(text)
        for name, mark in found.groupdict().items()
        if mark is not None
    ]
    prose = _VERBATIM.sub(lambda found: "X" * (len(found[0]) - 1) + ".", text)
    spans += [*_line_marks(prose), *_emphasis(prose), *_citations(prose)]
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def plain(text: str) -> str:
    """The text as it would have been written without its marks."""
    edges = [0, *(edge for span in markup_spans(text) for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)).strip()


def _line_marks(text: str) -> Iterator[Span]:
    """A lone "- 5" is a number, and a lone "3. Oktober" a date, so those marks count only in a list of several."""
    bullets, numbered = list(_BULLET.finditer(text)), list(_NUMBERED.finditer(text))
    yield from (found.span() for found in _HEADING.finditer(text))
    yield from (found.span() for found in bullets if len(bullets) > 1 or not found["first"].isdigit())
    yield from (found.span() for found in numbered if len(numbered) > 1)


def _emphasis(text: str) -> Iterator[Span]:
    """Pairs of marks around whole words, which leaves `2*3*4`, `a * b`, `snake_case` and `__init__` alone."""
    opened: dict[str, Span] = {}
    for found in _EMPHASIS.finditer(text):
        mark, (start, end) = found[0], found.span()
        before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
        if mark == "\n\n":
            opened.clear()
        elif mark in opened and not before.isspace() and not _in_word(after):
            opening = opened.pop(mark)
            inside = text[opening[1] : start]
            if not (mark == "__" and inside.isidentifier() and inside.islower()):
                yield from (opening, (start, end))
        elif len(mark) <= 3 and not after.isspace() and not _in_word(before) and before not in ")]":
            opened[mark] = (start, end)


def _in_word(character: str) -> bool:
    """Chinese and Korean set no space around emphasis, so their letters do not count."""
    return character.isalnum() and character < "\u2e80"


def _citations(text: str) -> Iterator[Span]:
    last_end = -1
    for found in _CITATION.finditer(text):
        start, end = found.span()
        if found["bare"] and start != last_end:
            before = text[max(0, start - 24) : found.start("bare")]
            if not before.rpartition("\n")[2].strip(" *_") or _VALUE_FOLLOWS.search(before):
                continue
            if "," in found["bare"] and not _CLAUSE_ENDS.match(text, end):
                continue
        last_end = end
        yield start, end
