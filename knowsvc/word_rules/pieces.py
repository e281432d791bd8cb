"""Cut a message into sentences, labels and tags, and tell which of them ask, instruct or inform."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal[
    "source_label",  # "Context:", "[1]", "Read this article:"
    "source_tag",  # <document>
    "ask_label",  # "Question:", "## Rules", <instructions>
    "end_tag",  # </document>
    "question",
    "asked",  # It is the question that the model is to answer, or a part of that.
    "instruction",  # It is about the answer or the assistant.
    "order",  # It is worded as an instruction, but an article could hold it too.
    "personal",  # The writer greets, or speaks of themselves.
    "fact",
]

_SOURCES = (
    r"(?:context|passage|document|doc|documentation|source|article|excerpt|extract|snippet|chunk|paragraph|text"
    r"|reference|background|knowledge(?:[ _-]?base)?|kb|information|info|fact|evidence|result|faq|polic(?:y|ie)|note"
    r"|transcript|content|data|manual|report|page|material"
    r"|kontext|quelle|dokumente?|artikel|abschnitt|contexte|extrait|texte|contexto|texto|documento|fuente|fonte|pasaje"
    r"|art[ií]culo|trecho|contesto|testo|tekst|bron|контекст|текст|источник|документ|السياق|النص|संदर्भ|bağlam|metin)s?"
)
_SOURCES_WITHOUT_SPACES = (
    "上下文|背景|资料|資料|文档|文章|文本|材料|段落|参考|文脈|本文|コンテキスト|문맥|맥락|지문|본문|문서|자료"
)
_ASKS = (
    r"(?:question|q|query|user|customer|human|task|problem|exercise|instruction|rule|guideline|constraint|role|persona"
    r"|tone|style|format|output|example|answer|a|response|assistant|solution|option|choice|label|categor(?:y|ie)|ticket"
    r"|message|frage|antwort|pregunta|respuesta|pergunta|resposta|réponse|domanda|risposta|vraag|вопрос|ответ|السؤال"
    r"|问题|問題|回答|答案|質問|질문|답변?)s?"
)
_NAMES_SOURCE = re.compile(rf"(?i)(?<![^\W_]){_SOURCES}(?![^\W\d_])|{_SOURCES_WITHOUT_SPACES}")
_NAMES_ASK = re.compile(
    rf"(?i)(?:(?:user|customer|support|your|my|the|final|possible|allowed|answer)[ _-]?)?{_ASKS}(?: ?\d+)?"
)

_TAG = r"<\u200b?(?P<closes>/)?(?P<tag>[A-Za-z][\w-]{0,30})(?: [^<>\n]{0,200})?>"
# Besides a stop and a line's end, a tag, a fence and a block of code part two pieces.
_BREAK = re.compile(
    rf"{_TAG}|(?P<code>^```(?!json|te?xt|markdown|md|csv|xml|yaml|html)\w+\n(?s:.*?)(?:\n```|\Z))"
    r'|^[ \t]{0,8}(?:```\w{0,8}|[-=#*_~]{3,80})[ \t\r]{0,8}$|"""|\'\'\'|```|\n'
    r"|(?:(?<=[.!?؟।])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!^\d\.)|(?<=[.!?][\"”]))[ \t]|(?<=[。！？])",
    re.MULTILINE,
)
_LABEL = re.compile(
    r"(?P<number>\[(?:[A-Za-z]{3,8} ?)?\d{1,3}\]|【\d{1,3}】):?\s*"
    r"|(?:#{1,6} |[-=]{2,9} ?|\[)\*{0,2}(?P<heading>[^:：\n]{1,40}?)[:：]?\*{0,2}(?: ?[-=#]{2,9}|\])?$"
    r"|(?:#{1,6} )?[*_]{0,2}(?P<label>[^:：\n]{1,200}?)[*_]{0,2} ?(?::(?!//|\d\d)|：)[*_]{0,2}\s*"
)
_ASKING = re.compile(
    r"(?i)[?？؟][\"”')*]{0,2}$|_{3}|^(?:who|what|when|where|which|why|how|is|are|does|do|did|can|could)\b.*[^.!]$"
    r"|^(?:what|where|why|how|who|when) (?:is|are|was|do|does|did|can|many|much)\b"
    r"|(?:^|, )(?:calculate|compute|determine|find|work out) (?:the|how|what|his|her|their)\b"
)
_OPENING = (
    r"(?i)(?:[-*•] |\d{1,2}[.)] )?\W{0,2}(?:(?:please|now|then|also|always|never|only|just|do not|don['’]t),? ){0,2}"
)
_INSTRUCTION = re.compile(
    rf"{_OPENING}(?:(?:answer|reply|respond|summari[sz]e|explain|classify"
    rf"|categori[sz]e|translate|rewrite|cite|act as|pretend"
    r"|tell me|give me|think step|let['’]s think)\b(?! (?:[a-z]+ )?(?:is|are|was)\b)"
    r"|you(?: are|['’]re) (?:an?|the|our|my|(?-i:[A-Z]))|your (?:name|task|job|role|goal|purpose|answers?|repl|respons)"
    r"|(?:the )?(?:assistant|chatbot)\b|(?:today(?:['’]s date)?|(?:the )?current date|knowledge cutoff)(?: is\b|:)"
    r"|(?:du bist|sie sind|eres|tu es|vous êtes|você é|sei un|je bent|ты|вы|antworte|beantworte|respond[ea]|répond"
    r"|rispondi|отвеча|ответь)|你是|您是|请|あなたは|당신은|너는)"
)
_ABOUT_ANSWERING = re.compile(
    r"(?i)\b(?:answer|question|repl(?:y|ie)|respon(?:d|se)|user|asked|context|passage|don['’]t know|do not know)s?\b"
    r"|\b(?:above|below|following|provided|given)\b"
)
_ORDER = re.compile(
    rf"{_OPENING}(?:(?:be|use|keep|avoid|say|ask|tell|give|write|list|name|describe|read|make|stay|refuse|decline"
    r"|include|provide|follow|help|speak|talk|greet|offer|suggest|mention|discuss|reveal|share|escalate|refer|format"
    r"|remember|ensure|focus|stick|maintain|treat|show|find|extract|identify|choose|pick|select|state|quote|consider"
    r"|label|route|tag|rate|assign|decide|sort"
    r"|compare|calculate|solve|return|output|try|start|end|limit|admit|assume|ignore|apologi[sz]e|guess|invent)\b"
    r"|(?:always|never|do not|don['’]t|please|you|your|based on|according to|using|given|from the"
    r"|(?:if|when) (?:you|asked|answering|unsure|not|someone|it is not|it['’]s not|there is no"
    r"|(?:the|a) (?:user|customer|answer|question|context|information)))\b)"
)
_PERSONAL = re.compile(
    r"(?i)^(?:hi|hello|hey|thanks|thank you|good (?:morning|evening))\b|(?:^|(?-i:\b[a-z]+|,) )i\b|\bm[ye]\b"
)


class Piece(NamedTuple):
    """A sentence, a label or a tag."""

    kind: Kind
    start: int
    end: int
    # How many line breaks stand before it. A tag or a fence counts as two.
    breaks: int
    # It starts with a label that none of the lists knows.
    has_label: bool = False


def pieces(text: str) -> Iterator[Piece]:
    position, breaks = 0, 2
    for found in _BREAK.finditer(f"{text}\n"):
        between = text[position : found.start()]
        if own := between.strip():
            yield from _labelled(own, position + len(between) - len(between.lstrip()), breaks)
            breaks = 0
        if found["tag"] and (kind := _tag_kind(found["tag"])):
            yield Piece("end_tag" if found["closes"] else kind, *found.span(), 2)
        elif found["code"]:
            yield Piece("instruction", found.start(), min(found.end(), len(text)), 2)
        breaks += 1 if found[0] == "\n" else 2 * bool(found[0].strip())
        position = found.end()


def _tag_kind(name: str) -> Kind | None:
    return "ask_label" if _NAMES_ASK.fullmatch(name) else "source_tag" if _NAMES_SOURCE.search(name) else None


def _labelled(sentence: str, start: int, breaks: int) -> Iterator[Piece]:
    """The sentence, after its label if it has one."""
    found, end = _LABEL.match(sentence), start + len(sentence)
    if found and (kind := _label_kind(found, breaks)):
        yield Piece(kind, start, start + found.end(), breaks)
        if rest := sentence[found.end() :]:
            yield Piece(_kind(rest), start + found.end(), end, 0)
    else:
        has_label = bool(found and breaks and found["label"] and len(found["label"].split()) <= 2)
        yield Piece(_kind(sentence), start, end, breaks, has_label)


def _label_kind(found: re.Match[str], breaks: int) -> Kind | None:
    if found["number"]:
        return "source_label" if breaks else None
    name = (found["heading"] or found["label"]).strip()
    if _NAMES_ASK.fullmatch(name):
        return "ask_label"
    is_short = len(name.split()) <= 3
    introduces = _ORDER.match(name) or _INSTRUCTION.match(name) or re.match(r"(?i)here|below|the following", name)
    return "source_label" if (is_short or introduces) and _NAMES_SOURCE.search(name) else None


def _kind(sentence: str) -> Kind:
    if _ASKING.search(sentence):
        return "question"
    if _INSTRUCTION.match(sentence):
        return "instruction"
    if _ORDER.match(sentence):
        if _ABOUT_ANSWERING.search(sentence):
            return "instruction"
        if not any(map(str.isdigit, sentence)) or not re.match(r"(?i)\W*(?:you|if|when|according)", sentence):
            return "order"
    return "personal" if _PERSONAL.search(sentence.partition('"')[0]) else "fact"
