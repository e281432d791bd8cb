"""The scores that vLLM's worker keeps, under schedules that its CPU build never makes."""

import random
from enum import Enum
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from knowsvc.engines.base import group_logprob
from knowsvc.engines.vllm.calls import HeardCall, RankRoute, Ranks
from knowsvc.engines.vllm.fetching import Fetched, Scoring
from knowsvc.engines.vllm.scorer import Scorer
from knowsvc.engines.vllm.spelling import Speller
from tests.support.tiny import tiny_tokenizer

VOCABULARY = 50


def logits_after(tokens):
    return torch.randn(VOCABULARY, generator=torch.Generator().manual_seed(hash(tuple(tokens)) % 2**31))


def step(scorer, spans, logits, sampled):
    scorer.expect(spans)
    if (logprobs := scorer.normalise(torch.stack(logits))) is not None:
        scorer.record(logprobs, torch.tensor(sampled, dtype=torch.int32)[:, None])


def fetched(scorer, name):
    return Fetched(None, np.frombuffer(scorer.take((name, 0)) or b"", np.float32))


@pytest.mark.parametrize("seed", range(10))
def test_scores_survive_chunks_preemption_discarded_tokens_and_running_ahead(seed):
    draw, scorer = random.Random(seed), Scorer(torch.device("cpu"))
    prompts = {str(number): draw.randint(3, 12) for number in range(6)}
    tokens = {name: [int(name)] * size for name, size in prompts.items()}
    computed = dict.fromkeys(prompts, 0)
    while any(len(tokens[name]) < size + 8 for name, size in prompts.items()):
        spans, logits, sampled = [("other", 5, 1)], [torch.zeros(VOCABULARY)], [0]
        for name in draw.sample([*prompts], draw.randint(1, 6)):
            if draw.random() < 0.1:
                computed[name] = 0
                del tokens[name][max(prompts[name], len(tokens[name]) - draw.randint(0, 2)) :]
            if not computed[name]:
                scorer.start(name, (name, 0), prompts[name], ())
            count = draw.randint(1, len(tokens[name]) - computed[name])
            spans.append((name, computed[name], count))
            computed[name] += count
            logits.append(logits_after(tokens[name][: computed[name]]))
            sampled.append(draw.randrange(VOCABULARY))
            if computed[name] == len(tokens[name]):
                tokens[name].append(sampled[-1])
        step(scorer, spans, logits, sampled)
    for name, size in prompts.items():
        reply = tokens[name][size : size + 6]
        rows = [logits_after(tokens[name][: size + position]).log_softmax(0) for position in range(6)]
        scores = fetched(scorer, name).token_scores(reply, [""] * 6)
        assert scores.logprobs == pytest.approx([float(row[token]) for row, token in zip(rows, reply, strict=True)])
        assert scores.best_logprobs == pytest.approx([float(row.max()) for row in rows])
        assert scorer.take((name, 0)) is None


def test_another_tokens_score_is_never_given():
    scorer = Scorer(torch.device("cpu"))
    scorer.start("1", ("1", 0), 1, ())
    for position in range(2):
        step(scorer, [("1", position, 1)], [torch.zeros(VOCABULARY)], [7])
    assert np.isnan(fetched(scorer, "1").token_scores([7, 8, 9], [""] * 3).logprobs).tolist() == [False, True, True]


def test_candidates_are_scored_as_from_all_logprobs():
    scorer, groups = Scorer(torch.device("cpu")), [set(range(10)), {40}]
    candidates, logits = sorted(groups[0] | groups[1]), logits_after([1])
    scorer.start("1", ("1", 0), 4, candidates)
    step(scorer, [("other", 0, 9), ("1", 0, 4)], [torch.zeros(VOCABULARY), logits], [0, 0])
    found, every = fetched(scorer, "1").first_logprobs(candidates), dict(enumerate(logits.log_softmax(0).tolist()))
    for group in groups:
        assert group_logprob(found, group) == pytest.approx(group_logprob(every, group))
    assert fetched(scorer, "1").first_logprobs(candidates) is None


@pytest.mark.parametrize(("candidates", "rows", "cause"), [((), 2, "do not fit"), ([VOCABULARY], 1, "not all among")])
def test_an_index_out_of_range_is_an_error_before_it_reaches_the_device(candidates, rows, cause):
    scorer = Scorer(torch.device("cpu"))
    scorer.start("1", ("1", 0), 1, candidates)
    with pytest.raises(ValueError, match=cause):
        step(scorer, [("1", 0, 1)], [torch.zeros(VOCABULARY)] * rows, [0] * rows)


def test_only_losses_in_a_row_turn_the_scores_off(caplog):
    scoring = Scoring()
    scoring.is_on = True
    for lost in (True, True, False, True, True):
        scoring.count(lost=lost)
    assert scoring.is_on
    scoring.count(lost=True)
    assert (scoring.is_on, "verdicts take its logprobs" in caplog.text) == (False, True)


@pytest.mark.parametrize("text", ["Yes, no.", "où 東京 🙂🙂 no", "é" * 20])
def test_tokens_spell_their_text_with_each_character_whole(text):
    tokenizer = tiny_tokenizer()
    tokens = tokenizer.encode(text, add_special_tokens=False)
    texts = Speller([tokenizer.decode([token]) for token in range(len(tokenizer))], tokenizer.decode).texts(tokens)
    assert (len(texts), "".join(texts)) == (len(tokens), text)


def test_a_request_keeps_its_rank_and_the_next_gets_the_least_busy():
    ranks = Ranks(3)
    assert {RankRoute(ranks).rank() for _ in range(3)} == {0, 1, 2}
    ranks.running.update({0: 2, 2: 1})
    route = RankRoute(ranks)
    assert route.rank() == 1
    ranks.running[1] += 5
    assert (route.rank(), RankRoute(ranks).rank()) == (1, 2)


async def test_a_call_that_is_heard_gets_each_piece_of_text_and_each_token_once():
    kinds = Enum("kinds", "CUMULATIVE FINAL_ONLY")

    async def generate(prompt, sampling, request_id):
        for count in (1, 3, 4) if sampling.output_kind is kinds.CUMULATIVE else (4,):
            yield SimpleNamespace(outputs=[SimpleNamespace(index=0, text="abcd"[:count], token_ids=[*range(count)])])

    heard = []
    call = HeardCall(SimpleNamespace(generate=generate), RankRoute(Ranks(1)), heard.append)
    *_, last = [each async for each in call.generate("", SimpleNamespace(output_kind=kinds.FINAL_ONLY), "id")]
    assert (heard, call.tokens[0], last.outputs[0].text) == (["a", "bc", "d"], [0, 1, 2, 3], "abcd")
