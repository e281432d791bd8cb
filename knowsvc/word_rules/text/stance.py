"""Whether a text announces, denies or only offers the words at a span. The cues are English."""

import re

# A cue is looked for this far from the span, which keeps the work linear.
_REACH = 64
_GAP = r"[\s*_`\"'“”‘’(\[{$]*"
_CLOSE = r"[ *_`\"'”’)\]}$]*"
_FILLER = (
    r"(?:(?:an?|the|be|been|in|at|on|by|of|from|to|called|named|actually|really|option|choice|letter"
    r"|think|believe|say|it|it['’]s|is|was|that|answer)\s+){0,5}"
)
_DENIAL_BEFORE = re.compile(
    r"(?:\b(?:not|cannot|never|neither|nor|unlike|rather than|instead of|(?:rules?|ruled|ruling) out|eliminate"
    rf"|no es|no fue)|n['’]t|不是|并非){_GAP}{_FILLER}{_GAP}\Z|\bnon-\Z",
    re.IGNORECASE,
)
_DENIAL_AFTER = re.compile(
    rf"{_CLOSE}(?:(?:is|was|are|were|would be|[-–—:]) (?:\w+ly |also )?(?:wrong|incorrect|false)\b(?! \w)"
    r"|(?:is|was|are|were|would be) (?:\w+ly |also )?(?:wrong|incorrect)\b"
    r"|(?:(?:is|was|are|were)(?: not|n['’]t)|can(?:not|['’]t) be)(?: (?:it|right|correct|true|the (?:\w+ )?"
    r"(?:answer|one|option|choice))\b|(?=[.,;!]|\Z))|[이가] 아[니닙])",
    re.IGNORECASE,
)
_ANNOUNCEMENT_BEFORE = re.compile(
    r"(?:\b(?:answer|respuesta(?: correcta)?|(?:correct|right|best) (?:option|choice|one)|category|label)[*_]*"
    r"(?: (?:is|es|would be|should be|must be)[*_]*:?|\s?[:=])|\bI(?: would| will|['’]d|['’]ll)? "
    rf"(?:choose|pick|select|say|go with)|\\boxed|####|答案[是为：:]+|정답[은:]){_GAP}"
    rf"(?:(?:an?|the|option|choice|letter|probably|\\text(?:bf)?)\b{_GAP}){{0,3}}\Z",
    re.IGNORECASE,
)
_ANNOUNCEMENT_AFTER = re.compile(
    rf"{_CLOSE}is (?:correct|right|the (?:(?:correct|right|best) (?:option|choice|one|answer)|answer))\b", re.IGNORECASE
)
_OR = re.compile(rf"{_CLOSE}(?:,? ?or|/){_GAP}(?:(?:maybe|perhaps|possibly|option)\b{_GAP})?", re.IGNORECASE)


def denied(text: str, start: int, end: int) -> bool:
    """As in "not Paris" or "Paris is wrong"."""
    return bool(_DENIAL_BEFORE.search(text, max(0, start - _REACH), start) or _DENIAL_AFTER.match(text, end))


def announced(text: str, start: int, end: int) -> bool:
    """As in "the answer is Paris" or "Paris is correct"."""
    before = _ANNOUNCEMENT_BEFORE.search(text, max(0, start - _REACH), start)
    return bool(before or _ANNOUNCEMENT_AFTER.match(text, end))


def alternatives(text: str, end: int, start: int) -> bool:
    """Whether the span that ends at `end` and the one that starts at `start` are offered as "this or that"."""
    return start - end <= _REACH and _OR.fullmatch(text, end, start) is not None
