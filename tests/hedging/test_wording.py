"""Sentences, and the words that are put before them."""

from types import MappingProxyType

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.calibration.policy import Policy
from knowsvc.claims.parts import split
from knowsvc.errors import KnowsvcError
from knowsvc.hedging.phrasing import Phrasings
from knowsvc.hedging.rewriting import only_adds
from knowsvc.hedging.wording import hedge
from knowsvc.protocol import Abstention, Sentence
from knowsvc.signals.base import Offer

PAPERS = Phrasings()["default"]
CODE = "```python\nx = 1.5  # One. Two.\n\nprint(x)\n```"


async def worded(content, confidence, by_sentence=None, phrasing=PAPERS, rewritten=None, kinds=MappingProxyType({})):
    async def rewrite(sentence, words):
        return rewritten

    verdict = Policy(Offer(Abstention(mode="hedge")), "base", None, 0.5).judge({})
    verdict = verdict.model_copy(update={"confidence": confidence, "knows": (confidence or 0) >= 0.5})
    start = len(content) - len(content.lstrip())
    parts = [part._replace(kind=kinds.get(at, "claim")) for at, part in enumerate(split(content.strip(), "en"))]
    sentences = by_sentence and [
        Sentence(text=content.strip()[a:b], start=start + a, end=start + b, kind=kind, confidence=value)
        for (a, b, _, kind), value in zip(parts, by_sentence, strict=False)
    ]
    return await hedge(content, start, parts, verdict.model_copy(update={"sentences": sentences}), phrasing, rewrite)


@pytest.mark.parametrize(
    ("confidence", "words"),
    [
        (0.92, "almost certain"),
        (0.87, "highly likely"),
        (0.68, "probable"),
        (0.51, "about even"),
        (0.13, "little chance"),
        (0.07, "almost no chance"),
        (None, "could not check"),
    ],
)
def test_the_papers_numbers_get_the_papers_words(confidence, words):
    assert words in PAPERS.band(confidence).lead


async def test_only_the_shaky_sentence_is_hedged_and_code_never():
    content = f"Paris is big. It has 9 hills.\n\n{CODE}\n\n- It is old."
    text, sentences = await worded(content, 0.6, [0.9, 0.2, 0.1, 0.4])
    little, even = (
        "There is little chance that this is right: It has 9 hills.",
        "The odds on this are about even: It is old.",
    )
    assert text == f"Paris is big. {little}\n\n{CODE}\n\n- {even}"
    assert [sentence.text for sentence in sentences] == ["Paris is big.", little, CODE, even]


async def test_a_sentence_that_claims_nothing_gets_no_hedge():
    text, _ = await worded("Hello! It has 9 hills.", 0.2, [None, 0.2], kinds={0: "no_claim"})
    assert text == "Hello! There is little chance that this is right: It has 9 hills."


@pytest.mark.parametrize("content", [CODE, "    x = 1\n    y = 2", "1. Mix it.\n2. Bake it.", "# Paris\nIt is big."])
async def test_a_hedge_stands_apart_from_a_block(content):
    assert (await worded(content, 0.4))[0] == f"The odds on this are about even:\n\n{content}"


@pytest.mark.parametrize(
    ("content", "confidence"),
    [("Paris.", 0.5), ('{"a": 1}', 0.1), ("[1, 2]", None), ('[{"a": "cu', 0), ('["a", "b', 0)],
)
async def test_a_sure_answer_and_json_are_left_alone(content, confidence):
    assert (await worded(content, confidence))[0] == content
    assert (await worded(content, confidence, [confidence]))[0] == content


PARTS = [
    "It is 3.5 m. ",
    "Dr. No came.",
    "\n\n",
    "\n- ",
    "\n1. ",
    f"\n{CODE}\n",
    "北京。",
    "`x. Y`",
    "\r\n",
    "> ",
    "    ",
    "\0",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=8), st.lists(st.none() | st.floats(0, 1), min_size=30, max_size=30))
async def test_taking_the_hedges_out_leaves_the_answer_and_offsets_stay_true(parts, confidences):
    content = "".join(parts).strip()
    text, sentences = await worded(content, 0.2, confidences)
    assert all(text[each.start : each.end] == each.text for each in sentences)
    assert all(
        each.text.endswith(content[a:b]) for each, (a, b, *_) in zip(sentences, split(content, "en"), strict=True)
    )
    for lead in (PAPERS.unscored, *(band.lead for band in PAPERS.bands)):
        text = text.replace(f"{lead}\n\n", "").replace(f"{lead} ", "")
    assert text == content


@pytest.mark.parametrize(
    ("rewrite", "kept"),
    [
        ("Probably the tower is 3.5 km from New York.", True),
        ("I think it is probably that the tower is 3.5 km from New York.", True),
        ("The tower is probably 3.5 km from New York.", False),
        ("I think the tower is 3.5 km from New York, probably.", False),
        ("The tower is 3.5 km from New York, probably.", True),
        ("Probably the tower is 35 km from New York.", False),
        ("Probably not: the tower is 3.5 km from New York.", False),
        ("The tower is 3.5 km from New probably York.", False),
        ("Possibly the tower is 3.5 km from New York.", False),
        ("The tower is 3.5 km from New York.", False),
        ("Probably.", False),
        ("", False),
    ],
)
def test_a_rewrite_may_add_the_hedge_and_change_nothing(rewrite, kept):
    assert only_adds("The tower is 3.5 km from New York.", rewrite, "probably") == kept


async def test_a_rewrite_replaces_the_sentence_and_a_failed_one_falls_back():
    rewriting = Phrasings()["rewrite"]
    text, (sentence,) = await worded("It is Paris.", 0.4, [0.4], rewriting, "Possibly it is Paris.")
    assert text == sentence.text == "Possibly it is Paris."
    assert not only_adds("MW is the unit.", "Probably mW is the unit.", "probably")
    assert (await worded("It is Paris.", 0.4, None, rewriting))[0] == "The odds on this are about even: It is Paris."


async def test_an_operator_adds_a_vocabulary(tmp_path):
    path = tmp_path / "words.toml"
    path.write_text('[zh]\r\nbands = [{ from = 0, lead = "也许{0}：" }]\r\n', encoding="utf-8-sig")
    assert (await worded("北京。", None, phrasing=Phrasings(path)["zh"]))[0] == "也许{0}：北京。"
    with pytest.raises(KnowsvcError, match="has default, cautious, rewrite, zh, and no 'bold'"):
        Phrasings(path)["bold"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[a", "is not TOML"),
        ('[a]\nbands = [{ from = 0.5, lead = "Maybe:" }]', "one band must have from = 0"),
        ('[a]\nbands = [{ from = 0, lead = "" }]', r"a\.bands\.0\.lead"),
        ('[a]\nbands = [{ from = 50, lead = "Maybe:" }]', r"a\.bands\.0\.from"),
        (None, "cannot read"),
    ],
)
def test_a_bad_vocabulary_file_is_named_with_its_fault(tmp_path, text, cause):
    if text:
        (tmp_path / "words.toml").write_text(text)
    with pytest.raises(KnowsvcError, match=f"KNOWSVC_PHRASINGS: .*{cause}"):
        Phrasings(tmp_path / "words.toml")
