"""Notice a sentence that is only polite: a greeting, thanks, a goodbye or an offer of help."""

import re

from knowsvc.text.words import normalise
from knowsvc.word_rules.text.terms import vocabulary

# A courtesy is made of these phrases, as `normalise` writes them, and of the words in `_FILLING`.
_PHRASE = re.compile(
    r"\b(?:hello|hi|hiya|hey|yo|howdy|greetings|(?:good )?(?:bye|goodbye)"
    r"|farewell|cheers|thanks?|welcome|congratulations"
    r"|good (?:morning|afternoon|evening|night|day|luck)|^(?:morning|evening)|see you|take (?:care|your time)"
    r"|(?:my|a) pleasure|no (?:problem|worries|rush)|not at all|don t (?:mention it|hesitate|worry)|feel free"
    r"|^(?:sure(?: thing)?|of course|certainly|absolutely|ok(?:ay)?|all ?right|got it|understood|great|perfect|anytime)"
    r"|(?:happy|glad|delighted|pleased|here|ready|able|like|love) to|glad|sorry|apologi[sz]es?|appreciated?"
    r"|(?:good|great|excellent|interesting) question|let me know|let us know|hope|enjoy|likewise|you too|all the best"
    r"|(?:can|may|could) i (?:\w+ )?(?:help|assist|do for)|i can (?:\w+ )?(?:help|assist)|anything else|on your mind"
    r"|(?:have|wish you) an? (?:\w+ )?(?:day|night|evening|weekend|one)|(?:nice|good|great|lovely) to|go ahead"
    r"|how (?:are you|about you|s it going|s your day|is your day)|^and you"
    r"|(?:i m|i am|^)(?: ?doing)? (?:well|fine|great)"
    r"|here (?:is|s) (?:the|my|your) answer|if you (?:have|need)|(?:questions?|help) or (?:task"
    r"|problem|issue|topic|request)s?|how have you been"
    r"|do my best|safe travels"
    r"|happy birthday|sounds good|that s (?:very |so )?kind"
    r"|ask away|what s up|brings you|sleep well"
    r"|hola|gracias|de nada|adios|bonjour|merci|de rien|au revoir|hallo|danke|gern geschehen|ciao|grazie|ola)\b"
    r"|你好|您好|谢谢|不客气|再见|안녕하세요|감사합니다|천만에요|こんにちは|ありがとう(?:ございます)?"
)
_FILLING = vocabulary(
    """a about again ah ai all along also always am an and answer answered answers any anything anytime are as ask
    asking assist assistance at back be been by can chat chatting clarification concerns confusion could d day dear
    delay details do doing else evening find finding for found friend from further future get going good great have
    hear help helped helpful helping helps here how i if in inconvenience information is it just kind later like ll m
    mate may me meet might more much my need needed needs next now of oh on or other out please provide queries
    question questions re reach really s so something soon stopping talk talking that the there this time to today too
    ve very wait was we well what whenever will with words would you your"""
)
_CLAUSE_END = re.compile(r"[.,;:!?\n。，；！？—–…]| - ")
_LONGEST = 300


def has_courtesy(text: str) -> bool:
    """Whether a polite phrase stands in it, whatever else does."""
    return any(_PHRASE.search(normalise(clause)) for clause in _CLAUSE_END.split(text))


def is_courtesy(sentence: str) -> bool:
    """Whether it is an emoji, or has a polite phrase and no word that could say anything else."""
    if len(sentence) > _LONGEST:
        return False
    is_polite = not sentence.isascii() and all(each >= "\u2600" and not each.isalnum() for each in sentence)
    for clause in filter(None, map(normalise, _CLAUSE_END.split(sentence))):
        rest, phrases = _PHRASE.subn(" ", clause)
        # "It is" or "you can" may be a whole answer, so a clause of filling words must lean on a phrase before it.
        if not _FILLING.issuperset(rest.split()) or (not phrases and re.match(r"(?:it|that|you|we|there) ", clause)):
            return False
        is_polite |= bool(phrases)
    return is_polite
