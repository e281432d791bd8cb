"""The cycle: wait for labels, train, meet the gate, promote, watch, and wait again."""

import asyncio
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from knowsvc import KnowsvcError
from knowsvc.training import PRIVATE, replacing
from knowsvc.training.cli import notes, out
from knowsvc.training.data import Grading, Plan, Question, question_hash, teaches_reader
from knowsvc.training.service import LiveServer
from trainer import gate
from trainer.budget import Budget
from trainer.continuous.ledger import GATES_PER_QUESTION, Ledger
from trainer.continuous.probation import Probation
from trainer.esma.opening import new_run, open_session
from trainer.esma.recipe import Placement, Recipe
from trainer.gate import Skipped
from trainer.journal import METRICS
from trainer.result import report

_QUESTIONS = "questions.json"
_STORED = TypeAdapter(list[Question])
# What a round leaves behind. The rest is large, or holds users' text.
_KEPT = (METRICS, "training.png", "run.json")
# The round goes on after these.
_PASSES = ("member_not_found", "no_member_slot", "too_many_requests", "unreachable")
# Waiting mends a server that is down, but not these.
_STAYS_WRONG = ("invalid_api_key", "insufficient_role", "cannot_train", "unknown_profile", "profile_forbidden")


@dataclass(frozen=True)
class CycleOptions:
    """What each round trains on, and how."""

    folder: Path
    # Trained and gated on in every round, beside the labels.
    questions: Sequence[Question]
    recipe: Recipe
    placement: Placement
    plan: Plan
    grading: Grading
    min_labels: int
    minutes: float | None
    level: float


class Cycle:
    """A continuous trainer beside one server."""

    def __init__(self, server: LiveServer, options: CycleOptions) -> None:
        self._server = server
        self._options = options
        self._ledger = Ledger()
        self._said = ""

    async def run(self, poll_seconds: float, rounds: int | None) -> None:
        """For ever; or until so many more rounds have ended, and the last one's promotion has been watched."""
        folder = self._options.folder
        folder.mkdir(parents=True, exist_ok=True)
        # Each replica of a server may have a trainer beside it. One works, and the others stand by.
        lock = FileLock(folder / ".lock", blocking=False)
        while not _acquired(lock):
            self._say(f"Another trainer holds {folder}. This one takes over if that ends.")
            await asyncio.sleep(poll_seconds)
        try:
            self._ledger = Ledger.open(folder)
            await self._repeat(poll_seconds, rounds)
        finally:
            lock.release()

    async def _repeat(self, poll_seconds: float, rounds: int | None) -> None:
        ledger = self._ledger
        last = None if rounds is None else ledger.rounds - ledger.in_round + rounds
        while True:
            try:
                await self._advance()
            except KnowsvcError as error:
                if error.code in _STAYS_WRONG:
                    raise
                self._say(f"{error}. Trying again every {poll_seconds:g} s.")
            ledger.save(self._options.folder)
            if not ledger.in_round:
                self._tidy()
            if ledger.rounds == last and not (ledger.in_round or ledger.probation):
                return
            await asyncio.sleep(poll_seconds)

    async def _advance(self) -> None:
        if self._ledger.probation:
            await self._watch(self._ledger.probation)
        elif self._ledger.in_round or await self._begin_round():
            await self._round()

    @property
    def _round_folder(self) -> Path:
        return self._options.folder / f"round-{self._ledger.rounds}"

    async def _begin_round(self) -> bool:
        ledger, options = self._ledger, self._options
        if options.recipe.scope == "adapter":
            await self._server.client.training_room()
        for_reader = options.recipe.scope == "check"
        labelled, audited = await self._server.labelled(with_replies=for_reader or options.recipe.scope == "meta")
        if for_reader:
            labelled = {name: question for name, question in labelled.items() if teaches_reader(question)}
        if (new := len(labelled.keys() - ledger.used)) < options.min_labels:
            self._say(f"Waiting for labels that can train: {new} of {options.min_labels} new ones are in.")
            return False
        # Of a question that was labelled twice, the later label counts. The reader learns from each reply to it.
        every = (*options.questions, *labelled.values())
        distinct = {
            (question_hash(each.question), for_reader and (each.context, each.response)): each for each in every
        }
        questions = ledger.unspent(distinct.values())
        if lack := gate.lack([each.question for each in questions]):
            self._say(f"Waiting for more different questions, since for the gate {lack}.")
            return False
        ledger.audited = audited
        ledger.rounds, ledger.in_round, ledger.used = ledger.rounds + 1, True, set(labelled)
        self._round_folder.mkdir(exist_ok=True)
        with replacing(self._round_folder / _QUESTIONS, PRIVATE) as draft:
            draft.write_bytes(_STORED.dump_json(questions))
        ledger.save(options.folder)
        return True

    async def _round(self) -> None:
        ledger, folder = self._ledger, self._round_folder
        questions = _STORED.validate_json((folder / _QUESTIONS).read_bytes())
        self._say(f"Round {ledger.rounds}: training on {len(questions)} questions.")
        try:
            await self._train(questions)
        except KnowsvcError as error:
            await self._server.client.ready()  # Where the server went away, the round goes on once it is back.
            if error.code in (*_PASSES, *_STAYS_WRONG):
                raise
            self._say(f"Round {ledger.rounds} ended with no promotion: {error}")
        ledger.in_round = False

    def _tidy(self) -> None:
        for path in (path for path in self._options.folder.glob("round-*/*") if path.name not in _KEPT):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    async def _train(self, questions: Sequence[Question]) -> None:
        options, budget = self._options, Budget(self._options.minutes)
        recipe, folder, audited = options.recipe, self._round_folder, self._ledger.audited
        async with open_session(recipe, self._server.url, None, self._server.client.profile) as session:
            plan, grading, placement = options.plan, options.grading, options.placement
            run = new_run(session, plan, grading, folder, questions, recipe, budget, placement, audited)
            result = await run(options.level / GATES_PER_QUESTION)
            refusal, live = report(session, result, self._round_folder), await self._server.client.calibration()
            if not isinstance(result.ruling, Skipped):
                self._ledger.spend(questions)
            if refusal or isinstance(result.ruling, Skipped):
                raise KnowsvcError(str(refusal))
            # Noted first, so that a kill cannot leave a promotion unwatched.
            self._ledger.probation = Probation.begin(result.release, session.parent.id, live, result.ruling)
            self._ledger.in_round = False
            self._ledger.save(options.folder)
            await session.promote(result.release)
        out.print(f"Promoted: {result.release} is active.", style="bold green")

    async def _watch(self, probation: Probation) -> None:
        live, release = await self._server.client.calibration(probation.days), probation.release
        if others := {live["active"], (await self._server.weights.releases())["active"]} - {release}:
            self._say(f"Release {min(others)} is active, so {release} is no longer watched.")
        elif fault := (looked := probation.model_copy()).look(live, self._options.min_labels):
            active = (await self._server.weights.rollback())["active"]
            out.print(f"Rolled back to {active}, from {release}: {fault}.", style="bold yellow")
        elif looked.is_over:
            why = "is not detectably worse" if looked.compared else "has too few audits to be compared"
            self._say(f"Release {release} stays: its live calibration {why}.")
        else:
            self._say(f"Watching {release} over its first {self._options.min_labels} labels.")
            self._ledger.probation = looked
            return
        self._ledger.probation = None

    def _say(self, line: str) -> None:
        if line != self._said:
            notes.print(line)
        self._said = line


def _acquired(lock: FileLock) -> bool:
    try:
        lock.acquire()
    except Timeout:
        return False
    return True
