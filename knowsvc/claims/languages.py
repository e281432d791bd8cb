"""Which language a reply is in."""

import py3langid

# In nats. Names can make a short English text look foreign, and a foreign text is far less close than this.
_ENGLISH_LEAD = 10
_READ_CHARACTERS = 1000


def language_of(question: str, answer: str) -> str:
    """Its ISO 639 code. The question counts too, since an answer may be a bare name."""
    ranked = py3langid.rank(f"{question}\n{answer[:_READ_CHARACTERS]}".encode(errors="replace"))
    likeliest, score = ranked[0]
    return "en" if score - dict(ranked)["en"] < _ENGLISH_LEAD else str(likeliest)
