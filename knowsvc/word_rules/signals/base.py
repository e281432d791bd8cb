"""The evidence as the word rules read it, and what one of their sources is."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from knowsvc.chat import leaves
from knowsvc.chat.draft import Draft, Token
from knowsvc.claims.outline import Outline
from knowsvc.common.threads import cached_property
from knowsvc.protocol import Reason
from knowsvc.signals import base
from knowsvc.signals.base import PassResult, Signals, Unscorable
from knowsvc.signals.probes import Probes
from knowsvc.tasks import Task
from knowsvc.tasks.layout import Passage
from knowsvc.text.words import Span
from knowsvc.word_rules import tasks
from knowsvc.word_rules.signals.tokens import new_words, words_of
from knowsvc.word_rules.tasks import Prompt
from knowsvc.word_rules.text.markup import markup_spans
from knowsvc.word_rules.text.novelty import word_set
from knowsvc.word_rules.text.support import Support, support


@dataclass(frozen=True, eq=False)
class Leaf(leaves.Leaf):
    # Empty where the request left the model no choice.
    tokens: list[Token]


@dataclass(frozen=True)
class Evidence:
    prompt: Prompt
    task: Task
    draft: Draft
    passes: Mapping[str, PassResult]
    given_outline: Outline | None = None

    @property
    def has_states(self) -> bool:
        """Whether the engine gave the answer's states, and the check pass's if that ran."""
        check = self.passes.get("check")
        return self.draft.states is not None and (not check or bool(check.failure) or check.states is not None)

    @cached_property
    def outline(self) -> Outline:
        return self.given_outline or Outline.unread(self.draft.answer)

    @cached_property
    def sentences(self) -> list[Span]:
        """The spans of all its parts, in the answer."""
        return [(part.start, part.end) for part in self.outline.parts]

    @cached_property
    def claims(self) -> list[list[Span]]:
        """The parts of the answer that its task scores. A fit learns from the first."""
        return tasks.claims(self.task.name, self.prompt, self.draft.answer, self.outline.scored, self.is_supported)

    @cached_property
    def first_position(self) -> int:
        """The position of the token at which its claims begin. A greeting before them does not count."""
        greets = self.outline.kind == "claim" and any(part.kind != "claim" for part in self.outline.parts[:1])
        tokens = self.tokens_at(self.outline.scored[:1]) if greets else []
        return (tokens or self.draft.answer_tokens)[0].position

    @property
    def is_cut_off(self) -> bool:
        """Whether a claim is. An offer of more help that is cut off takes nothing from the claims before it."""
        ends_in_claim = self.outline.kind != "claim" or all(part.kind == "claim" for part in self.outline.parts[-1:])
        return self.draft.cut_off and ends_in_claim

    def is_supported(self, sentence: Span) -> bool:
        """A cut-off sentence may be too short to match a passage, so only a stray name or number tells against it."""
        found = self.support.get(sentence)
        if found and self.draft.cut_off and sentence == self.sentences[-1]:
            return found.span is not None or not found.measures["stray_name"]
        return bool(found and found.span)

    @cached_property
    def support(self) -> dict[Span, Support[Passage]]:
        """For each sentence, what the passages say of it."""
        texts = [self.draft.answer[start:end] for start, end in self.sentences]
        found = support(self.prompt.question, self.prompt.passages, self.prompt.index, texts)
        return dict(zip(self.sentences, found, strict=True))

    @cached_property
    def leaves(self) -> list[Leaf]:
        """It raises `Malformed` where there are none to score."""
        return [Leaf(**vars(leaf), tokens=self._tokens_of(leaf.span)) for leaf in self.prompt.leaves_of(self.draft)]

    def _tokens_of(self, span: Span | None) -> list[Token]:
        return (self.draft.tokens_spelling(span) or self.draft.tokens[-1:]) if span else []

    def tokens_at(self, spans: Sequence[Span]) -> list[Token]:
        """The tokens of these spans of the answer, in order, without those that are only markup."""
        found: dict[int, Token] = {}
        starts = self._unmarked_starts
        for start, end in spans:
            for at in range(max(bisect_right(starts, start) - 1, 0), bisect_left(starts, end)):
                first, last, shift = self._unmarked[at]
                first, last = max(start, first), min(end, last)
                if first < last:
                    found |= {
                        token.position: token for token in self.draft.tokens_spelling((first + shift, last + shift))
                    }
        return list(found.values())

    @cached_property
    def _unmarked(self) -> list[tuple[int, int, int]]:
        """Each stretch of the answer between its marks, and what to add to reach the same place among the tokens.

        A logged reply is scored without its marks, so there the tokens do not spell them.
        """
        answer, shift = self.draft.answer, self.draft.answer_offset
        spells_marks, stretches, start = self.draft.spelled.startswith(answer, shift), [], 0
        for mark_start, mark_end in [*markup_spans(answer), (len(answer), len(answer))]:
            stretches.append((start, start + len(answer[start:mark_start].rstrip()), shift))
            start, shift = mark_end, shift - (0 if spells_marks else mark_end - mark_start)
        return stretches

    @cached_property
    def _unmarked_starts(self) -> list[int]:
        return [start for start, _, _ in self._unmarked]


@dataclass(frozen=True)
class Claim:
    """The part of an answer that is being scored."""

    evidence: Evidence
    # In the answer.
    spans: Sequence[Span] = ()
    # It stands for all of the answer, and not for one of its sentences.
    is_whole: bool = True
    # The probes whose readout gave the evidence's states.
    probes: Probes | None = None
    # For a structured answer: each leaf's log-odds of being right, by the name of the source that reads them.
    leaf_log_odds: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @cached_property
    def text(self) -> str:
        return " ".join(self.evidence.draft.answer[start:end] for start, end in self.spans)

    @cached_property
    def tokens(self) -> list[Token]:
        return self.evidence.tokens_at(self.spans)

    @cached_property
    def new_words(self) -> list[list[Token]]:
        """The tokens of each word that it adds to the question."""
        new = new_words(list(words_of(self.tokens)), word_set(self.evidence.prompt.question))
        return [self.tokens[word.tokens.start : word.tokens.stop] for word in new]


class Source(base.Source):
    def read_words(self, claim: Claim) -> Signals:
        """Whatever of its signals the evidence allows. It may raise `Unscorable`."""
        raise NotImplementedError


def read(sources: Iterable[base.Source], claim: Claim) -> tuple[Signals, Reason | None]:
    """The signals of every source whose pass did not fail, and the first reason that one gives to fail closed."""
    signals: Signals = {}
    reason = None
    for source in sources:
        assert isinstance(source, Source)
        if (result := claim.evidence.passes.get(source.name)) is None or not result.failure:
            try:
                signals |= source.read_words(claim)
            except Unscorable as error:
                reason = reason or error.reason
    return signals, reason
