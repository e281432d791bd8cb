"""Notice an English word whose opposite stands in its place."""

from collections import defaultdict
from functools import lru_cache

from knowsvc.word_rules.text.terms import key_of

# Each word before a slash is an opposite of each word after it.
_PAIRS = """
    more,most,majority/less,least,fewer,fewest,minority
    large,larger,largest,big,bigger,biggest,greater,greatest/small,smaller,smallest
    high,higher,highest,upper,top/low,lower,lowest,bottom long,longer,longest,tall,tallest/short,shorter,shortest
    increase,rise,rose,grow,grew,raise,gain,expand/decrease,decline,fall,fell,reduce,drop,shrink,loss maximum/minimum
    first,earliest/last,final,latest early,earlier,before/late,later,after
    begin,began,start,open/end,finish,stop,close
    old,older,oldest,ancient/new,newer,newest,young,younger,youngest,modern good,better,best/bad,worse,worst
    north,northern/south,southern east,eastern/west,western above,over/below,under
    inside,internal,inner/outside,external,outer win,won,victory,succeed,success/lose,lost,defeat,fail,failure
    allow,permit,accept,approve/forbid,ban,prohibit,reject,deny,refuse include/exclude import/export
    buy,bought/sell,sold add/remove enable/disable support,agree/oppose create,build,built/destroy
    strong,stronger,strongest/weak,weaker,weakest fast,faster,fastest,quick/slow,slower,slowest
    easy,easier,simple/hard,harder,difficult,complex hot,warm,warmer/cold,cool,colder rich,wealthy/poor public/private
    major/minor positive/negative same,similar/different common,often,usually,frequently/rare,seldom
    required,mandatory/optional free/paid cheap,cheaper/expensive permanent/temporary male,men,man/female,women,woman
    born,birth/died,death true/false always/sometimes many/few wide/narrow heavy/light wet/dry
"""
_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non")

_OPPOSITES: dict[str, set[str]] = defaultdict(set)
for _pair in _PAIRS.split():
    _one, _other = ({key_of(word) for word in side.split(",")} for side in _pair.split("/"))
    for _key in _one | _other:
        _OPPOSITES[_key] |= _other if _key in _one else _one


@lru_cache(maxsize=16384)
def opposites(word: str) -> frozenset[str]:
    """The keys of the words that mean the opposite, from a list or by a prefix such as "un"."""
    word = word.lower()
    formed = [word[len(prefix) :] if word.startswith(prefix) else prefix + word for prefix in _PREFIXES]
    listed = _OPPOSITES.get(key_of(word), set())
    return frozenset(key_of(each) for each in formed if min(len(each), len(word)) > 3) | listed
