"""Notice when an answer only says "I don't know"."""

import re
from collections.abc import Iterator

from knowsvc.text.words import normalise
from knowsvc.word_rules.text.markup import plain


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns))


# The patterns below match from the start of a normalised clause, where "don't" reads "don t".
_ADVERB = r"(?:(?:really|honestly|actually|currently|just|simply|quite|entirely|exactly|still) )?"
_DO_NOT = rf"i {_ADVERB}(?:don ?t|do not) {_ADVERB}"
_CANNOT = rf"i {_ADVERB}(?:can ?t|can ?not|couldn t|could not|(?:a?m|was) (?:unable|not able) to) {_ADVERB}"
_KNOWLEDGE = r"(?:information|info|data|details|knowledge|access|ability|capability|context|answer|records?)\b"
_REFUSAL = _any(
    rf"{_DO_NOT}(?:know|recall|remember|recogni[sz]e)\b(?! (?:is|was|by)\b)",  # else it is a song's title
    rf"{_DO_NOT}have(?:$| (?:\w+ ){{0,4}}(?:{_KNOWLEDGE}|idea|clue))",
    rf"{_CANNOT}(?:say|tell|answer|provide|give|determine|recall|confirm|verify|access|help|assist)\b",
    rf"{_CANNOT}find (?:\w+ ){{0,4}}{_KNOWLEDGE}",
    rf"(?:i a?m |im )?(?:not {_ADVERB}(?:sure|certain|aware|familiar)|unsure|uncertain|unaware)\b",
    r"(?:i have |i ve )no (?:information|knowledge)|(?:i have |i ve )?no (?:idea|clue|way (?:of|to) know)",
    r"(?:there is (?:no|not enough)|no) information(?:$| (?:is )?(?:about|on|available|regarding|provided|to)\b)",
    r"i(?: ve| have) never heard of\b",
    r"(?:don ?t know|dunno|idk)$",
    r"(?:yo )?no (?:lo |la )?se(?:$| (?:que|quien|cual|cuant[oa]s?|cuando|donde|como|si|nada|el|la)\b)",
    r"no (?:lo |la )?(?:conozco|recuerdo|estoy segur[oa])\b|(?:lo )?desconozco\b|ni idea\b",
    r"no (?:tengo|dispongo de) (?:\w+ ){0,2}(?:idea|informacion|datos|acceso|conocimiento|respuesta)",
    r"no (?:te |le |lo )?puedo (?:responder|decir|proporcionar|dar|ayudar|saber|encontrar)",
    r"(?:这个(?:问题)?)?我?(?:也|并|真的|确实|目前|暂时)?"
    r"(?:不太?(?:知道|清楚|确定|了解)|(?:无法|不能)(?:回答|确定|提供|得知)|没有.{0,20}(?:信息|资料|答案))",
    r"(?:\w+ ){0,8}(?:잘)?(?:모르겠(?:습니다|어요|어|네요|다)|모릅니다|몰라요?|알지 못합니다)$",
    r"(?:\w+ ){0,8}(?:(?:알|답변?할|대답할|\w*드릴) 수가?|정보[가는]) 없(?:습니다|어요)$",
)
_SOURCE = (
    r"(?:(?:the|this|that|these|those|your|my|any of the) )?(?:(?:provided|given|above|available|retrieved|search) )?"
    r"(?:context|passage|text|doc|document|documentation|article|source|excerpt|paragraph|snippet|material|note|result"
    r"|information|knowledge base)s?(?: (?:(?:that )?you (?:have |ve )?\w+(?: me)?|provided|given|above|available))?"
)
_FROM_SOURCE = rf"(?:in|from|by|within|with|using|given|based (?:solely |only )?on|according to) {_SOURCE}(?: alone)?"
_CLEARLY = r"(?:(?:explicitly|directly|clearly|specifically|actually|seem to|appear to) )?"
_ASKED = r"(?:who|whom|whose|what|when|where|which|why|how|whether|if)\b"
# What was asked about. It has no verb "to be" of its own, which could carry an answer.
_TOPIC = r"(?:(?!(?:is|are|was|were|and) )\w+ ){0,16}"
_IS_NOT = rf"(?:(?:is|are|was|were|s) not|(?:is|are|was|were)n t) {_CLEARLY}"
_SAID = r"(?:mentioned|stated|specified)"
_CANNOT_BE = r"(?:can ?not|can t|could not|couldn t) be (?:determined|answered|inferred|found|established|confirmed)"
# A verb that is also said of the world, as in "breakfast is not provided", counts only beside a word for the source.
_SOURCE_IS_SILENT = _any(
    rf"{_SOURCE} (?:(?:does|do|did) not|(?:does|do|did)n t|never) {_CLEARLY}"
    r"(?:(?:say|mention|state|specify|indicate|address|identify|name|list|tell|discuss|describe|explain|answer|give"
    rf"|provide)s?\b|(?:contain|include|have|cover|offer|show) (?:\w+ ){{0,3}}(?:{_KNOWLEDGE}|mention|{_ASKED}|that$))",
    rf"{_SOURCE} (?:says? nothing|(?:is|are) silent|\w+ no (?:\w+ )?(?:{_KNOWLEDGE}|mention))",
    rf"(?:{_TOPIC}{_IS_NOT}|not {_CLEARLY}|no {_TOPIC}(?:is|are|was) )(?:{_SAID}(?:$| (?:here$|anywhere$|{_ASKED}))"
    rf"|(?:{_SAID}|provided|given|included|available|found|listed|covered|addressed|discussed|named|clear|present) "
    rf"(?:anywhere )?{_FROM_SOURCE}(?:$| {_ASKED}))",
    rf"(?:(?:the|this|that) (?:answer|information) {_IS_NOT}|not )(?:{_FROM_SOURCE}|provided|given|known)$",
    rf"(?:(?:it|this|that|(?:the|this|that|your) (?:answer|question)) )?{_CANNOT_BE}(?:$| {_ASKED})",
    rf"{_TOPIC}{_CANNOT_BE} {_FROM_SOURCE}(?:$| {_ASKED})",
    rf"(?:it (?:is|s) )?(?:not possible|impossible|unable) to (?:say|tell|know|determine|answer)(?: (?:this|that|it))?"
    rf"(?:$| {_TOPIC}{_FROM_SOURCE}$)",
    rf"there (?:is|s) (?:no (?:\w+ )?(?:mention|information)|nothing) (?:\w+ ){{0,16}}{_FROM_SOURCE}\b",
    rf"{_TOPIC}(?:is|are) (?:missing|absent) {_FROM_SOURCE}$",
    r"there (?:is|s) no mention of (?:(?!in )\w+ ){0,12}\w+$",
    rf"{_CANNOT}(?:find|see|locate) (?:\w+ ){{0,16}}{_FROM_SOURCE}\b",
    rf"(?:(?:the )?answer is )?(?:unknown|unanswerable)(?: {_FROM_SOURCE})?$|n a$"
    r"|(?:insufficient|not enough) (?:information|context|data)$",
)
_LEAD_IN = re.compile(
    rf"(?:(?:so(?! sorry)|therefore|thus|unfortunately|sadly|sorry(?= th)"
    rf"|(?:i a?m )?afraid(?= th)|{_FROM_SOURCE})(?: |$))*"
)
_COURTESY = _any(
    r"(?:i a?m |im |i )?(?:so |very |really )?(?:sorry|afraid|(?:my )?apologi[sz]es?)"
    r"(?:$| (?:for|about|to)\b)",
    r"(?:unfortunately|honestly|to be honest|well|hmm+|at (?:the|this) (?:moment|time)|for example)$",
    r"(?:as|i a?m)(?: just| only)? an? (?:\w+ ){0,3}(?:ai|model|assistant|intelligence|chatbot)\b",
    r"(?:(?:could|can|would|if) you|please)(?: could| can)?(?: please)?"
    r"(?:$| (?:provide|give|tell|share|clarify|specify|rephrase|check|consult|ask|have|need|let)\b)",
    r"i(?: d| would| ll| will| a?m)(?: be)? (?:happy|glad|here|designed|do my best) to\b",
    r"i (?:can (?:help|assist)|(?:recommend|suggest) (?:check|consult|search|look)ing)\b",
    r"(?:is there anything else|feel free to|let me know|my (?:training|knowledge) (?:data|is|cutoff))\b",
    rf"(?:(?:or|and|including|such as) )?(?:\w+ ){{0,2}}{_KNOWLEDGE}$",  # the rest of a list of what it lacks
    # What a token limit leaves of the next sentence.
    r"(?:\b(?:i|m|d|am|it|s|is|my|as|an?|the|if|you|can|could|would|be|don|do|not|t|and|or)\b ?)+$",
    r"(?:lo siento(?: mucho)?|lo lamento|perdon|disculp[ae]|lamentablemente|la verdad)$",
    r"(?:como|soy) (?:una? )?(?:modelo|ia|inteligencia|asistente)\b",
    r"(?:por favor$|(?:podrias?|puedes?) (?:dar|proporcionar|aclarar))",
    r"(?:很|非常)?(?:抱歉|对不起|不好意思)$|(?:作为|我只?是).{0,12}(?:模型|助手|人工智能|ai)$|请您?(?:提供|查阅)",
    r"(?:죄송(?:합니다|해요|하)|미안(?:합니다|해요|하)|글쎄요)$",
)
# Where a new clause starts with no comma before it, unless it only completes a request or an offer.
_SPEAKS = re.compile(r" (?:i|it (?:is|was|s)|the answer is) ")
_OFFERS = re.compile(r"\b(?:you|if|let me know|anything else|free to)\b")
_QUOTATION = re.compile(r'["“「《][^"“”「」《》\n]{1,200}["”」》]')
# An answer can follow any of these, as in "I'm not sure but I think it is Paris".
_CLAUSE_END = re.compile(
    r"[.,;:!?()\n。，；：！？—–…]| - |但是?|不过|可能|也许|应该|지만"
    r"|\b(?:but|however|(?:al)?though|because|except|other than|maybe|perhaps|probably"
    r"|so(?= (?:it|the|they|there|you|we) )|and(?= (?:it|they|you|we) )"
    r"|i (?:think|believe|guess)|pero|aunque|quiz[aá]s?|tal vez|creo)\b",
    re.IGNORECASE,
)


def declines(text: str) -> bool:
    """Whether the answer only says that it doesn't know, in English, Spanish, Chinese or Korean.

    In English it may also say that its sources don't tell. Markup and citation marks are ignored.
    One clause must say so, and the others may hold nothing but courtesies. A clause that is not
    recognised counts as an answer: a refusal that is missed still gets scored, and a real answer
    that is taken for one would be thrown away.
    """
    refused = False
    for clause in _clauses(plain(text)):
        rest = _after_courtesy(clause)
        if _refuses(rest):
            refused = True
        elif rest and not _COURTESY.match(rest):
            return False
    return refused


def voices_doubt(text: str) -> bool:
    """Whether any clause says that it doesn't know, whatever the others say."""
    return any(_refuses(_after_courtesy(clause)) for clause in _clauses(plain(text)))


def _refuses(clause: str) -> bool:
    return bool(_REFUSAL.match(clause) or _SOURCE_IS_SILENT.match(clause))


def _after_courtesy(clause: str) -> str:
    """What follows an opening that no comma parts from it, as in "I'm afraid I don't know" or "As an AI I say no"."""
    speaks = _SPEAKS.search(clause)
    if speaks and _COURTESY.match(clause[: speaks.start()]) and not _OFFERS.search(clause, 0, speaks.start()):
        clause = clause[speaks.start() + 1 :]
    return _LEAD_IN.sub("", clause, count=1)


def _clauses(text: str) -> Iterator[str]:
    """Lazily, because nearly every answer is settled by its first clause."""
    if not _QUOTATION.fullmatch(text):
        text = _QUOTATION.sub(" quotation ", text)
    start = 0
    for end in _CLAUSE_END.finditer(text + "."):
        if clause := normalise(text[start : end.start()]):
            yield clause
        start = end.end()
