"""Fit the network that tells claims from the rest, and write it into the package: `python -m scripts.kinds.fit`.

`replies.jsonl` and `openers.json` are model-written and model-labelled. To mend a mistake, add rows of its kind,
and refit.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from knowsvc.claims import kinds
from knowsvc.claims.kinds import CLASSES, KindModel
from knowsvc.claims.languages import language_of
from knowsvc.claims.network import Vectors
from knowsvc.claims.parts import split
from knowsvc.core.outlining import question_of
from knowsvc.engines.encoder import SentenceEncoder
from knowsvc.protocol import Json
from knowsvc.settings import Settings
from scripts.networks import fit_network

REPLIES = Path(__file__).with_name("replies.jsonl")
OPENERS = Path(__file__).with_name("openers.json")
# A lower one lets fewer claims pass as none, and has more small talk scored. The script prints both for each set.
THRESHOLD = 0.3
FOLDS = 4
SWAPS = 3
CUT_SHARE = 0.3
OPENED_SHARE, LABELLED_SHARE = 0.25, 0.15
PENALTY = 1.0


class Example(NamedTuple):
    question: str
    text: str
    label: int
    set: str


def examples_of(row: Json) -> Iterator[Example]:
    """The row's reply, split as a server splits it. A part that holds several labelled ones has the strictest label."""
    reply, labelled = "", []
    for name, text in row["parts"]:
        reply += _separator(reply, text)
        labelled.append((len(reply), len(reply) + len(text), name))
        reply += text
    question = question_of(row["question"])
    for part in split(reply, language_of(question, reply)):
        names = {name for start, end, name in labelled if start < part.end and part.start < end}
        strictest = next(name for name in ("rewrite", "claim", "declines", "no_claim") if name in names)
        if part.form != "code":
            yield Example(question, reply[part.start : part.end], CLASSES.index(strictest), row["set"])


def _separator(reply: str, text: str) -> str:
    if not reply:
        return ""
    is_sentence = reply[-1] in ".!?。！？" and text[0] not in "-*#|`0123456789"
    is_verse = reply[-1] != ":" and text[0].isalpha() and reply.rpartition("\n")[2][0].isalpha()
    if is_sentence:
        return " "
    return "\n" if is_verse else "\n\n"


def crossed(examples: list[Example]) -> list[Example]:
    """Further examples, in which replies such as "Of course!" change places. Only the question tells their kind."""
    either = {CLASSES.index("claim"), CLASSES.index("no_claim")}
    labels = defaultdict(set)
    for each in examples:
        labels[each.text].add(each.label)
    texts, draw = sorted(text for text, found in labels.items() if found >= either), random.Random(0)
    places = [each for each in examples if each.label in either and labels[each.text] >= either]
    return [each._replace(text=text) for each in places for text in draw.sample(texts, SWAPS)]


def cut_off(examples: list[Example]) -> list[Example]:
    """Further examples, as a token limit leaves them. What is left of a reply's first part can only be a claim."""
    draw, made = random.Random(0), []
    for before, each in pairwise(examples):
        words = each.text.split()
        may_be_cut = each.label < CLASSES.index("no_claim") or before.question == each.question
        if may_be_cut and len(words) > 3 and draw.random() < CUT_SHARE:
            text = " ".join(words[: draw.randrange(1, min(len(words), 8))])
            made.append(each._replace(text=text, set="cut off"))
    return made


def opened(examples: list[Example]) -> list[Example]:
    """Further examples, in which a question of fact meets a greeting, and a bare yes or no. Only the latter claims."""
    draw, made = random.Random(0), []
    openers = json.loads(OPENERS.read_bytes())
    questions = sorted({each.question for each in examples if each.label == CLASSES.index("claim")})
    for question in draw.sample(questions, round(OPENED_SHARE * len(questions))):
        asked = f"Question: {question}" if draw.random() < LABELLED_SHARE else question
        made += [Example(asked, draw.choice(texts), CLASSES.index(name), "opened") for name, texts in openers.items()]
    return made


def encoded(examples: list[Example]) -> dict[str, Vectors]:
    texts = sorted({text for each in examples for text in (each.question, each.text)})
    return dict(zip(texts, SentenceEncoder(Settings().encoder).encode(texts), strict=True))


def inputs_of(examples: list[Example], vectors: dict[str, Vectors]) -> Vectors:
    return np.vstack([kinds.inputs_of(vectors[each.question], vectors[each.text][None]) for each in examples])


def fit(examples: list[Example], vectors: dict[str, Vectors]) -> KindModel:
    examples = examples + crossed(examples)
    inputs, labels = inputs_of(examples, vectors), [each.label for each in examples]
    network = fit_network(inputs, labels, len(CLASSES), PENALTY)
    return KindModel(**vars(network), threshold=np.array([THRESHOLD]))


def cross_validate(examples: list[Example], vectors: dict[str, Vectors]) -> None:
    """Each part is judged by a fit that saw no reply to its question."""
    unseen = np.zeros(len(examples))
    for fitted, held_out in GroupKFold(FOLDS).split(examples, groups=[each.question for each in examples]):
        model = fit([examples[at] for at in fitted], vectors)
        unseen[held_out] = model.probabilities(inputs_of([examples[at] for at in held_out], vectors))[:, :2].sum(axis=1)
    is_claim = np.array([each.label < CLASSES.index("no_claim") for each in examples])
    sets = np.array([each.set for each in examples])
    print(f"{len(examples):,} parts. In cross-validation the AUROC is {roc_auc_score(is_claim, unseen):.3f}.")
    for name in dict.fromkeys(sets):
        passes, claims = unseen[sets == name] < THRESHOLD, is_claim[sets == name]
        missed, rest = f"{passes[claims].sum()} of {claims.sum()}", f"{passes[~claims].sum()} of {(~claims).sum()}"
        print(f"  {name}: {missed} claims pass as none, and so do {rest} other parts")


def main() -> None:
    rows = map(json.loads, REPLIES.read_text(encoding="utf-8").splitlines())
    examples = [example for row in rows for example in examples_of(row)]
    examples += cut_off(examples) + opened(examples)
    vectors = encoded(examples)
    fit(examples, vectors).save(kinds.SHIPPED)
    cross_validate(examples, vectors)


if __name__ == "__main__":
    main()
