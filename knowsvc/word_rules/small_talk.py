"""The rules of text that tell whether a reply claims anything. The reply decides it, and never the prompt alone."""

import re

from knowsvc.text import sentences
from knowsvc.text.words import normalise
from knowsvc.word_rules.courtesies import has_courtesy, is_courtesy
from knowsvc.word_rules.tasks import Prompt
from knowsvc.word_rules.text.calculations import is_calculation
from knowsvc.word_rules.text.markup import plain
from knowsvc.word_rules.text.terms import content_keys, each_term

# The patterns below read normalised text, where "don't" is "don t".
_AUXILIARY = r"(?:is|are|am|was|were|do|does|did|can|could|will|would|should|shall|may|must|has|have|had)(?:n t)?"
_ASKS = re.compile(
    r"\b(?:who|whose|what|whats|when|where|which|why|how|tell|say|name|give|list|explain|translate|spell|write"
    rf"|make|compose|find|show|describe|define)\b|^{_AUXILIARY}\b"
)
_ASKS_WHETHER = re.compile(rf"(?:(?:and|so|but|also) )?{_AUXILIARY}\b")
_YES_OR_NO = re.compile(
    r"(?:yes|yeah|yep|yup|nope|no(?! (?:problem|worries|rush))|not|true|false"
    r"|correct|si|oui|non|ja|nein|sim|nao|да|нет)\b"
    r"|是|不是|对|没有|네\b|예\b|아니|はい|いいえ"
)
_AGREES = re.compile(
    r"(?:sure|of course|certainly|absolutely|no (?:problem|worries)|not at all|ok|go ahead|feel free)\b"
)
_ASKS_BACK = re.compile(
    r"(?:(?:of|for|in|from|to|about) )?(?:which|what|where|when|who|how)\b"
    r"|(?:could|can|would) you (?:please )?(?:provide|give|tell|share|clarify"
    r"|specify|rephrase|describe|explain|be more)"
    r"|(?:do|did) you mean|are you (?:asking|referring|looking)|may i ask"
)
# A fact can ride on a question in a clause of its own.
_SMUGGLES = re.compile(r"\b(?:that \w+|since|because|given|now that|although|but|know|aware|not|\w+n t)\b")
# A question back may use these words, and those of the conversation.
_CLARIFYING = content_keys(
    """ask bit clarify context describe detail exactly explain give help information interested item kind like little
    look mean mind need number order particular provide question refer rephrase share sort specific specify talk tell
    think today topic trying type want"""
)
# A question made of these words is itself a courtesy.
_SOCIAL = content_keys("ask day feeling going good hello help hey hi life morning new ok question things today")
_OWN_NAMES = {"ai", "ok"}


def claims(prompt: Prompt, answer: str, *, cut_off: bool) -> bool | None:
    """True if the reply must be scored, False if it surely claims nothing, and None if its words cannot tell."""
    parts = _sentences(answer)
    rest = [part for part in parts if not is_courtesy(part)]
    if not parts or (rest and (prompt.options or prompt.passages or is_calculation(prompt.question))):
        return True
    if _adds_name_or_number(prompt, rest):
        return True
    is_asked = _is_real_question(prompt.question)
    known = _CLARIFYING | content_keys(prompt.question)
    is_clarifying = all(_asks_back(part, known) for part in rest)
    if is_asked and (_echoes(prompt.question, rest) or _says_yes_or_no(prompt.question, parts, has_rest=bool(rest))):
        return True
    if not is_clarifying:
        return None
    if cut_off and is_asked:
        return True
    # After a question or a search query, "Hello" may be the name of a song or the meaning of a word.
    is_greeted = not is_asked and (has_courtesy(prompt.question) or content_keys(prompt.question) <= _SOCIAL)
    return False if is_greeted or any(part.endswith("?") for part in parts) else None


def adds_name_or_number(prompt: Prompt, answer: str) -> bool:
    """Whether the answer has a name, or a number in digits or words, that neither the user nor the system wrote.

    A capital that starts a sentence or a line is no sign of a name.
    """
    return _adds_name_or_number(prompt, [part for part in _sentences(answer) if not is_courtesy(part)])


def _sentences(answer: str) -> list[str]:
    answer = plain(answer)
    return [answer[piece.start : piece.end] for piece in sentences.split(answer)]


def _adds_name_or_number(prompt: Prompt, parts: list[str]) -> bool:
    marked = (term.key for term in each_term("\n".join(parts)) if term.kind in ("name", "number"))
    new = set(marked) - _OWN_NAMES
    pairs = zip(prompt.messages, prompt.texts, strict=True)
    given = (key for message, text in pairs if message["role"] != "assistant" for key in content_keys(text))
    return bool(new and new.difference(given))


def _clauses(text: str) -> list[str]:
    return [clause for clause in map(normalise, re.split(r"[.,;:!?\n。，！？]", text)) if clause]


def _is_real_question(question: str) -> bool:
    """Whether it asks for something, as "Thanks! Is there a fee?" does, and "How are you today?" does not."""
    asking = [part for part in re.split(r"(?<=[.!?\n。！？])", question) if not is_courtesy(part)]
    asking = [part for part in asking if part.endswith(("?", "？", "؟")) or any(map(_ASKS.search, _clauses(part)))]
    return any(content_keys(part) - _SOCIAL or re.search(r"(?i)\b(?:it|that|this|they)\b", part) for part in asking)


def _echoes(question: str, parts: list[str]) -> bool:
    """Whether the reply only says the question again, or asks it back."""
    asked, said = content_keys(question), content_keys(" ".join(parts))
    return bool(said) and said <= asked and 2 * len(said) > len(asked)


def _says_yes_or_no(question: str, parts: list[str], *, has_rest: bool) -> bool:
    said = _clauses(" ".join(parts))
    if any(map(_YES_OR_NO.fullmatch, said)) or any(map(_YES_OR_NO.match, said[:1])):
        return True
    # "Sure!" is a yes too, unless it only leads in to something else.
    return not has_rest and any(map(_AGREES.match, said)) and any(map(_ASKS_WHETHER.match, _clauses(question)))


def _asks_back(sentence: str, known: set[str]) -> bool:
    """Whether it is a question to the user that can carry no claim: one clause, in words that are already `known`."""
    clauses = [clause for clause in _clauses(sentence) if not is_courtesy(clause)]
    if not sentence.endswith("?") or len(clauses) != 1 or not _ASKS_BACK.match(clauses[0]):
        return False
    new = content_keys(clauses[0]) - known
    asked_about = re.search(r"\bwhich (\w+)", clauses[0])
    return not _SMUGGLES.search(clauses[0]) and new <= content_keys(asked_about[1] if asked_about else "")
