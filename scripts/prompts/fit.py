"""Fit the two networks that read a prompt, and write them into the package: `python -m scripts.prompts.fit`.

To mend a mistake, add lines of its kind to the files in `rows/`, and refit. `composing.py` has their format.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from knowsvc.claims.network import Network, Vectors
from knowsvc.engines.encoder import SentenceEncoder
from knowsvc.settings import Settings
from knowsvc.tasks import purposes
from knowsvc.tasks.blocks import Block
from knowsvc.tasks.purposes import Message, Purpose
from knowsvc.tasks.reading import Encode, layout_of, messages_of
from scripts.networks import fit_network
from scripts.prompts.composing import FOLDS, Labelled, compose

PROMPTS_OF_A_LAYOUT = 40
WORDS_PENALTY, PLACE_PENALTY = 3.0, 0.03
# A text counts once more for every five times that it was drawn, up to this.
MOST_REPEATS = 3
WORST_SHOWN = 10


class Example(NamedTuple):
    labelled: Labelled
    messages: list[Message]

    def purpose_of(self, message: Message, block: Block) -> Purpose:
        """A block that holds options is theirs. Any other has the purpose of most of its characters."""
        counts = Counter(self.labelled.purposes[message.index][block.start : block.end])
        return Purpose.OPTIONS if Purpose.OPTIONS in counts else counts.most_common(1)[0][0]


def texts_of(examples: Sequence[Example]) -> Counter[tuple[str, Purpose]]:
    return Counter(
        (message.words_of(block), example.purpose_of(message, block))
        for example in examples
        for message in example.messages
        for block in message.blocks
    )


def fit_words(examples: Sequence[Example], vectors: dict[str, Vectors]) -> Network:
    rows = [row for row, count in texts_of(examples).items() for _ in range(min(1 + count // 5, MOST_REPEATS))]
    inputs = np.array([vectors[text] for text, _ in rows])
    return fit_network(inputs, [int(purpose) for _, purpose in rows], len(Purpose), WORDS_PENALTY)


def fit_place(examples: Sequence[Example]) -> Network:
    inputs, labels = [], []
    for example in examples:
        for message in example.messages:
            if message.read:
                inputs.append(purposes.place_inputs(message, example.messages))
                labels += [int(example.purpose_of(message, message.blocks[at])) for at in sorted(message.read)]
    return fit_network(np.vstack(inputs), labels, len(Purpose), PLACE_PENALTY)


def classifier(network: Network, vectors: dict[str, Vectors]) -> Callable[[Sequence[str]], Vectors]:
    return lambda texts: network.probabilities(np.array([vectors[text] for text in texts]))


def split(examples: Sequence[Example], fold: int) -> tuple[list[Example], list[Example]]:
    """Those to fit on, and those held out."""
    held_out = [each for each in examples if each.labelled.fold == fold]
    return [each for each in examples if each.labelled.fold != fold], held_out


def cross_validate(examples: Sequence[Example]) -> None:
    """Each prompt is read by networks that were fitted neither on its layout nor on its lines."""
    named: dict[str, Counter[str]] = defaultdict(Counter)
    missed = Counter[str]()
    for fold in range(FOLDS):
        fitted, held_out = split(examples, fold)
        by_place = fit_place(fitted)
        for labelled, messages in held_out:
            task = layout_of(labelled.prompt, messages, by_place).task
            named[labelled.task][task] += 1
            missed[labelled.layout] += task != labelled.task
    print(f"In cross-validation {1 - missed.total() / len(examples):.1%} of the tasks are named rightly.")
    for task, counts in named.items():
        print(f"  {task} is named {dict(counts.most_common())}")
    drawn = Counter(example.labelled.layout for example in examples)
    for layout in sorted(drawn, key=lambda layout: -missed[layout] / drawn[layout])[:WORST_SHOWN]:
        print(f"  {missed[layout]} of {drawn[layout]} are missed in {layout}")


def fit(encode: Encode) -> list[Example]:
    """Write both networks. The second is fitted on what the first makes of texts that it has not seen."""
    examples = [Example(each, messages_of(each.prompt)) for each in compose(PROMPTS_OF_A_LAYOUT)]
    texts = sorted({text for text, _ in texts_of(examples)})
    print(f"{len(examples):,} prompts, with {len(texts):,} different blocks.")
    vectors = dict(zip(texts, encode(texts), strict=True))
    for fold in range(FOLDS):
        fitted, held_out = split(examples, fold)
        classify = classifier(fit_words(fitted, vectors), vectors)
        for example in held_out:
            purposes.read_words(example.messages, classify)
    fit_words(examples, vectors).save(purposes.BY_WORDS)
    fit_place(examples).save(purposes.BY_PLACE)
    return examples


if __name__ == "__main__":
    cross_validate(fit(SentenceEncoder(Settings().encoder).encode))
