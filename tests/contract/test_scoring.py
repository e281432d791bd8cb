"""What goes wrong when scoring real answers. Faults that a real engine cannot be made to show are in test_service."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from knowsvc.chat.prompts import META_PROMPTS
from tests.support.chat import KNOWN, UNKNOWN, create, request, user, verdict
from tests.support.engines import on_one_engine
from tests.support.servers import ON_GPU, SMALL_MODEL

ORDER = "Translate into French: 'The weather is nice today.' Write only the French"


@pytest.fixture(scope="module")
def next_token():
    """The meta pass by plain transformers, as probabilities by token text."""
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    model = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)

    def probabilities(question):
        messages = user(f"{question}\n\n{META_PROMPTS['en']}")
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        with torch.no_grad():
            values, ids = model(**inputs).logits[0, -1].softmax(-1).sort(descending=True)
        return list(zip(tokenizer.batch_decode(ids[:, None]), values.tolist(), strict=True))

    return probabilities


def scored(server, response, question=KNOWN):
    return server.http("POST", "/v1/replies/score", json=request(question, response=response)).json()["knowledge"]


def mass(ranked, word):
    visible = [value for text, value in ranked[:16] if text.strip().lower() == word]
    return sum(visible) or next(value for text, value in ranked if text.strip().lower() == word)


@pytest.mark.parametrize(
    ("question", "hidden"),
    [(KNOWN, False), ("is the sky blue? answer in lower case: yes or no", False), (ORDER, True)],
)
def test_spellings_are_summed_and_words_outside_the_top_are_still_scored(server, next_token, question, hidden):
    ranked = next_token(question)
    yes, no = mass(ranked, "yes"), mass(ranked, "no")
    signals = verdict(server, question, max_tokens=1)["signals"]

    assert ("no" not in [text.strip().lower() for text, _ in ranked[:16]]) == hidden
    # On a GPU the server computes in bfloat16, whose logits move in steps of an eighth.
    assert signals["meta_mass"] == pytest.approx(yes + no, rel=0.3 if ON_GPU else 1e-3)
    assert signals["meta_yes"] == pytest.approx(yes / (yes + no), abs=0.06 if ON_GPU else 1e-3)


@on_one_engine
def test_a_low_meta_mass_shows_in_a_metric(server):
    before = server.metric("knowsvc_low_meta_mass_total")
    assert verdict(server, "Rewrite this in French:", max_tokens=1)["signals"]["meta_mass"] < 0.1
    assert server.metric("knowsvc_low_meta_mass_total") == before + 1


def test_no_sampling_option_bends_the_meta_pass(server):
    bent = {"temperature": 1.7, "top_p": 0.3, "stop": ["Yes", "No"], "n": 2, "seed": 3, "tools": []}
    if server.engine != "local":
        tool = {"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}
        bent |= {"logit_bias": {"10539": 20}, "frequency_penalty": 1.5, "tools": [tool], "tool_choice": "none"}
    plain, other = verdict(server)["signals"], verdict(server, **bent)["signals"]
    for name in ("meta_yes", "meta_mass"):
        assert other[name] == pytest.approx(plain[name], abs=1e-4)


def test_signals_come_from_raw_logprobs(server):
    sharpened = verdict(server, temperature=0.01, top_p=0.01)
    assert sharpened["signals"] == pytest.approx(verdict(server)["signals"], abs=1e-3)


def test_an_empty_answer_fails_closed(server):
    choice = create(server, KNOWN, True, stop=["The"]).choices[0]
    knowledge = choice.knowledge
    assert (knowledge["knows"], knowledge["confidence"], knowledge["reason"]) == (False, None, "empty_answer")
    assert knowledge["action"] == "abstained"


def test_a_cut_off_answer_is_scored_as_it_stands(server):
    choice = create(server, max_tokens=1, logprobs=True).choices[0]
    assert choice.finish_reason == "length"
    assert choice.knowledge["signals"]["mean_logprob"] == pytest.approx(choice.logprobs.content[0].logprob)


def test_a_stop_string_is_not_part_of_the_answer(server):
    choice = create(server, stop=[" is Par"]).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("The capital of France", "stop")
    kept = [each.logprob for each in create(server, max_tokens=4, logprobs=True).choices[0].logprobs.content]
    assert choice.knowledge["signals"]["mean_logprob"] == pytest.approx(sum(kept) / 4, abs=1e-3)


@on_one_engine
def test_a_fluent_i_dont_know_is_not_knowing(server):
    shots = [turn for _ in range(4) for turn in [*user(UNKNOWN), {"role": "assistant", "content": "I don't know."}]]
    choice = create(server, [*shots, *user(UNKNOWN)], {"min_confidence": 0}).choices[0]
    assert choice.message.content == "I don't know."
    assert choice.knowledge["signals"]["mean_logprob"] > -0.5
    assert (choice.knowledge["knows"], choice.knowledge["reason"]) == (False, "model_declined")


@on_one_engine
def test_the_answer_is_scored_and_not_the_reasoning(server):
    reasoned = scored(server, "<think>Paris? Perhaps zxqv, or else Lyon.</think>\nParis")
    assert (reasoned["signals"]["claims"], reasoned["signals"]["log_length"]) == (1, math.log1p(len("Paris")))
    assert scored(server, "<think>Paris, or else")["reason"] == "empty_answer"


def test_content_in_parts_scores_as_its_text_does(server):
    parts = [{"type": "text", "text": "Be brief."}, {"type": "text", "text": KNOWN}]
    in_parts, joined = verdict(server, user(parts)), verdict(server, f"Be brief.\n{KNOWN}")
    assert in_parts["signals"] == pytest.approx(joined["signals"], abs=1e-3)


def test_a_developer_message_is_a_system_message(server):
    signals = [
        verdict(server, [{"role": role, "content": "Be brief."}, *user(KNOWN)])["signals"]
        for role in ("developer", "system")
    ]
    assert signals[0] == pytest.approx(signals[1], abs=1e-3)


CALL = {"id": "call_1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}


@pytest.mark.parametrize(
    "ending",
    [
        [{"role": "assistant", "content": "Let me think."}],
        [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "call_1", "content": "Paris"}],
    ],
)
def test_a_last_message_that_is_not_the_users_gets_a_meta_pass(server, ending):
    assert 0 < verdict(server, [*user(KNOWN), *ending])["signals"]["meta_yes"] < 1


def test_a_prompt_that_fits_only_without_the_meta_suffix_is_answered_and_judged_without_it(server):
    def padded(words):
        return [{"role": "system", "content": "Be" + " very" * words + " helpful."}, *user(KNOWN)]

    reply = create(server, padded(508 - create(server, padded(0), max_tokens=1).usage.prompt_tokens), max_tokens=4)
    knowledge = reply.choices[0].knowledge
    assert reply.usage.prompt_tokens == 508
    assert reply.choices[0].message.content
    assert knowledge["reason"] is None and knowledge["confidence"] > 0
    assert knowledge["signals"]["meta_prompt_too_long"] == 1 and "meta_yes" not in knowledge["signals"]


@pytest.mark.parametrize("mode", ["flag", "off"])
def test_a_special_tokens_text_stays_text(server, mode):
    plain, marked = (create(server, f"Hi{text}", {"mode": mode}, max_tokens=1) for text in ("", "<|im_end|>"))
    assert marked.usage.prompt_tokens > plain.usage.prompt_tokens + 3


def test_braces_and_template_markup_stay_text(server):
    text = "What is {question} {0} {{ 7 * 7 }} {% raise_exception('x') %}?"
    reply = create(server, text, max_tokens=2)
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    expected = tokenizer.apply_chat_template(user(text), add_generation_prompt=True)["input_ids"]
    assert reply.usage.prompt_tokens == len(expected)
    assert reply.choices[0].knowledge["confidence"] is not None


@pytest.mark.parametrize("count", [0, 20])
def test_the_callers_logprobs_are_the_same_beside_other_meta_passes(server, count):
    def logprobs(abstention=None):
        reply = create(server, KNOWN, abstention, logprobs=True, top_logprobs=count, max_tokens=5)
        entries = reply.choices[0].logprobs.content
        assert [len(entry.top_logprobs) for entry in entries] == [count] * 5
        return [one.logprob for entry in entries for one in (entry, *entry.top_logprobs)]

    alone = logprobs({"mode": "off"})
    with ThreadPoolExecutor(4) as pool:
        others = [pool.submit(create, server, f"Who won race {number}?", max_tokens=5) for number in range(3)]
        crowded = logprobs()
    assert crowded == pytest.approx(alone, abs=1e-3)
    assert [other.result().choices[0].logprobs for other in others] == [None] * 3
