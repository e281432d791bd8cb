"""Where a text's numbers are, and which of them is a worked solution's final answer."""

import re
from collections.abc import Callable, Sequence

from knowsvc.word_rules.text.stance import announced, denied

Span = tuple[int, int]

_DIGITS = (
    r"(?:[0-9]{1,3}(?:(?:[, \u00a0\u2009\u202f'’]|\{,\}|\\,)[0-9]{3}(?![0-9])){1,8}(?:[.,][0-9]+)?"
    r"|[0-9]{1,2}(?:,[0-9]{2}){1,4},[0-9]{3}(?![0-9])|[0-9]{1,3}(?:\.[0-9]{3}){2,8}(?:,[0-9]+)?"
    r"|[0-9]{1,3}\.[0-9]{3},[0-9]+|[0-9]+(?:\.[0-9]+|,[0-9]{1,2}(?![0-9]|,[0-9]))?|(?<![\w.])\.[0-9]+)"
)
_FRACTION = r"(?:[0-9]{1,9} ?)?(?:\\[dt]?frac\{-?[0-9.]+\}\{[0-9.]+\}|[¼-¾⅐-⅞])|(?:[0-9]{1,9} )?[0-9]+[/⁄][0-9]+"
_POWER = r"(?:[eE][-+]?[0-9]{1,3}\b| ?(?:[x×*]|\\times) ?10\^\{?[-−]?[0-9]{1,3}\}?)"
_SCALE = r"(?:hundred|thousand|[mb]illion|trillion|dozen)"
_SMALL = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
)
_PART = r"(?:half|halves|(?:third|quarter|fourth|fifth|sixth|seventh|eighth|ninth|tenth)s?)"
_WORDS = (
    rf"(?i:\b(?:(?:{_SMALL}|a(?= {_SCALE}))(?:(?:[ -]|(?<=[dn]) and | point )(?:{_SMALL}|{_SCALE})\b){{0,16}}"
    rf"(?:(?: and a)?[ -]{_PART})?|a (?:third|quarter)(?= of|\W*\Z)|half(?: a dozen)?)\b)"
)
# A dash is a minus sign unless it follows a number or a word, or is a bullet.
_SIGN = r"(?:(?<![0-9A-Za-z)%-])[-−–](?:\\?[$€£¥])?|\b(?i:minus|negative) (?<![0-9] minus )[$€£¥]?)"
NUMBER = re.compile(
    rf"(?P<sign>{_SIGN})?(?:(?<![0-9A-Za-z_^])(?<!\^\{{)(?:(?P<fraction>{_FRACTION})|(?P<digits>{_DIGITS})"
    rf"(?P<power>{_POWER})?)(?P<scale>(?: (?i:{_SCALE})\b){{1,2}}|(?:[kK]|bn)\b|[万亿만억])?|(?P<words>{_WORDS}))"
    r"(?P<percent> ?\\?%| per ?cent\b)?"
)
_LIST_MARKER = re.compile(r"(?im)^[ \t*#]*[0-9]{1,2}[.)](?=\**[ \t]+\S)|\bstep [0-9]+")
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(r"[{}]")
_HASHES = re.compile(r"(?m)(?<!#)####[ \t]*(?=[-−$€£\\]*\.?[0-9][^\sA-Za-z]*(?: \w+)?[ \t.]*$)")
_ANSWER_IS = re.compile(r"(?i)\banswer[*_]*(?: is\b[*_]*:?|:)[\s*_]*(?!not\b)(?=[^\s*_])")
_BOLD = re.compile(r"\*\*(?=\S)([^*\n]{1,120})\*\*")
_SENTENCE_END = re.compile(
    r"[.!?](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|vs)\.)(?<!\bMrs\.)(?=[*\"]*(?:\s|\Z))|[\n。]|\Z"
)
_CONCLUDES = re.compile(r"(?i)[\s*]*(?:therefore|so|thus|hence|in (?:total|all|conclusion)|this means)\b")
_RESULT = re.compile(r"=|≈|\\approx|\bequals?\b")
# These open a circumstance of the result, as in "in 3 days", and not the result.
_ASIDE = re.compile(
    r"(?i)(?:\b(?:in|after|over|from|than|per|every|among|into|on|for|(?:out|each|all) of|if|when|since|because)"
    r" (?:(?:the|all|those|these|first|last|\w+ing) ){0,2}|\()\$?\Z"
)
_COPULA = re.compile(r"(?i)(?:\b(?:is|are|was|were|be|total of)|:) (?:(?:about|approximately|exactly) )?[\\($]*\Z")
_REACH = 40


def numbers_in(text: str) -> list[re.Match[str]]:
    """The numbers in digits or English words, without those that count a list's items or a solution's steps."""
    markers = {at for marker in _LIST_MARKER.finditer(text) for at in range(*marker.span())}
    return [number for number in NUMBER.finditer(text) if number.start() not in markers]


def sentence_ends(text: str) -> list[int]:
    """Where each sentence or line ends. The last is the end of the text."""
    return [stop.end() for stop in _SENTENCE_END.finditer(text)]


def final_answer(reply: str, question: str = "") -> Span | None:
    """The answer that a worked solution marks as final, or else the result in its concluding sentence.

    With the question, a number that is only repeated from it gives way to one that is new.
    """
    return marked_answer(reply, question) or _bold(reply) or _concluded(reply, question)


def marked_answer(reply: str, question: str = "") -> Span | None:
    """The last answer that is in `\\boxed{}`, or follows `####` or "the answer is". It need not be a number."""
    if boxed := _boxed(reply):
        return boxed
    marks = list(_HASHES.finditer(reply)) or list(_ANSWER_IS.finditer(reply))
    if not marks:
        return None
    start = marks[-1].end()
    end = next(_SENTENCE_END.finditer(reply, start + 1)).start()
    numbers = [each for each in numbers_in(reply) if each.start() >= start]
    if within := [each for each in numbers if each.start() < end]:
        stated = announced(reply, *within[0].span()) and not _RESULT.search(reply, start, end)
        return within[0].span() if stated else _result(reply, within, question)
    # An "Answer:" that heads the working marks nothing.
    return None if numbers else (start, start + len(reply[start:end].rstrip("*_ ")))


def _boxed(reply: str) -> Span | None:
    boxes = list(_BOX.finditer(reply))
    depth, start = 1, boxes[-1].end() if boxes else len(reply)
    for brace in _BRACE.finditer(reply, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return (start, brace.start()) if brace.start() > start else None
    return None


def _bold(reply: str) -> Span | None:
    """A number in bold, unless it is in a heading or the working goes on after it."""
    bold = [each for each in _BOLD.finditer(reply) if not each[1].endswith(":")]
    if not bold or _RESULT.search(reply, bold[-1].end()) or _LIST_MARKER.match(bold[-1][1]):
        return None
    numbers = list(NUMBER.finditer(reply, *bold[-1].span(1)))
    return _result(reply, numbers, "") if numbers else None


def _concluded(reply: str, question: str) -> Span | None:
    numbers = [each for each in numbers_in(reply) if not denied(reply, *each.span())]
    numbers = _preferring(numbers, lambda each: each[0].lower() != "one")
    last: list[re.Match[str]] = []
    for start in reversed([0, *sentence_ends(reply)]):
        sentence: list[re.Match[str]] = []
        while numbers and numbers[-1].start() >= start:
            sentence.append(numbers.pop())
        if not sentence:
            continue
        sentence.reverse()
        if _CONCLUDES.match(reply, start):
            return _result(reply, sentence, question)
        last = last or sentence
        if _RESULT.search(reply, start, sentence[-1].start()):
            break
    return _result(reply, last, question) if last else None


def _result(reply: str, numbers: Sequence[re.Match[str]], question: str) -> Span:
    """Which of one sentence's numbers is its result."""
    if signs := list(_RESULT.finditer(reply, max(0, numbers[0].start() - 3), numbers[-1].start())):
        return next(each for each in numbers if each.start() >= signs[-1].end()).span()

    def follows(cue: re.Pattern[str], number: re.Match[str]) -> bool:
        return cue.search(reply, max(0, number.start() - _REACH), number.start()) is not None

    given = {each[0].lower() for each in NUMBER.finditer(question)}
    numbers = _preferring(numbers, lambda each: each[0].lower() not in given)
    numbers = _preferring(numbers, lambda each: not each["words"])
    numbers = _preferring(numbers, lambda each: not follows(_ASIDE, each))
    stated = [each for each in numbers if follows(_COPULA, each)]
    return (stated[-1] if stated else numbers[0]).span()


def _preferring(numbers: Sequence[re.Match[str]], test: Callable[[re.Match[str]], bool]) -> list[re.Match[str]]:
    return list(filter(test, numbers)) or list(numbers)
