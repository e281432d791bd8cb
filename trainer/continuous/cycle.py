"""The cycle: wait for labels, train, meet the gate, promote, watch, and wait again."""

import asyncio
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from knowsvc.common.client import Client
from knowsvc.common.files import replacing
from knowsvc.entrypoints.cli.console import notes, out
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation import labels
from knowsvc.evaluation.graders import Grader
from knowsvc.evaluation.plan import Plan
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.split import question_hash
from trainer import gate
from trainer.budget import Budget
from trainer.cli.ending import report
from trainer.continuous.ledger import GATES_PER_QUESTION, Ledger
from trainer.continuous.probation import Probation
from trainer.esma.recipe import Placement, Recipe
from trainer.esma.run import EsmaRun
from trainer.examiner import Examiner
from trainer.journal import METRICS
from trainer.result import Skipped
from trainer.workbench import open_workbench

_QUESTIONS = "questions.json"
_STORED = TypeAdapter(list[Question])
# What a round leaves behind. The rest is large, or holds users' text.
_KEPT = (METRICS, "training.png", "run.json")
# The round goes on after these.
_PASSES = ("member_not_found", "no_member_slot", "too_many_requests", "unreachable")
# Waiting mends a server that is down, but not these.
_STAYS_WRONG = ("invalid_api_key", "insufficient_role", "cannot_train")


@dataclass(frozen=True)
class Orders:
    url: str
    folder: Path
    # Trained and gated on in every round, beside the labels.
    questions: Sequence[Question]
    recipe: Recipe
    placement: Placement
    plan: Plan
    grader: Grader
    min_labels: int
    minutes: float | None
    level: float


class Cycle:
    def __init__(self, server: Client, orders: Orders) -> None:
        self._server = server
        self._orders = orders
        self._ledger = Ledger()
        self._said = ""

    async def run(self, poll_seconds: float, rounds: int | None) -> None:
        """For ever; or until so many more rounds have ended, and the last one's promotion has been watched."""
        folder = self._orders.folder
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
            ledger.save(self._orders.folder)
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
        return self._orders.folder / f"round-{self._ledger.rounds}"

    async def _begin_round(self) -> bool:
        ledger, orders = self._ledger, self._orders
        if orders.recipe.scope == "adapter":
            await self._server.training_room()
        stored = await self._server.labels()
        labelled = labels.as_questions(stored, with_replies=orders.recipe.scope == "meta")
        if (new := len(labelled.keys() - ledger.used)) < orders.min_labels:
            self._say(f"Waiting for labels that can train: {new} of {orders.min_labels} new ones are in.")
            return False
        # Of a question that was labelled twice, the later label counts.
        distinct = {question_hash(each.question): each for each in (*orders.questions, *labelled.values())}
        questions = ledger.unspent(distinct.values())
        if lack := gate.lack([each.question for each in questions]):
            self._say(f"Waiting for more different questions, since for the gate {lack}.")
            return False
        audits = labels.uniform_sample(stored, audits_wait=bool((await self._server.queue())["audits"]))
        ledger.audited = {question_hash(labelled[name].question) for name in audits & labelled.keys()}
        ledger.rounds, ledger.in_round, ledger.used = ledger.rounds + 1, True, set(labelled)
        self._round_folder.mkdir(exist_ok=True)
        with replacing(self._round_folder / _QUESTIONS) as draft:
            draft.write_bytes(_STORED.dump_json(questions))
        ledger.save(orders.folder)
        return True

    async def _round(self) -> None:
        ledger, folder = self._ledger, self._round_folder
        questions = _STORED.validate_json((folder / _QUESTIONS).read_bytes())
        self._say(f"Round {ledger.rounds}: training on {len(questions)} questions.")
        try:
            await self._train(questions)
        except KnowsvcError as error:
            await self._server.ready()  # Where the server went away, the round goes on once it is back.
            if error.code in (*_PASSES, *_STAYS_WRONG):
                raise
            self._say(f"Round {ledger.rounds} ended with no promotion: {error}")
        ledger.in_round = False

    def _tidy(self) -> None:
        for path in (path for path in self._orders.folder.glob("round-*/*") if path.name not in _KEPT):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    async def _train(self, questions: Sequence[Question]) -> None:
        orders, budget = self._orders, Budget(self._orders.minutes)
        async with open_workbench(orders.url, None, on_server=orders.recipe.scope == "adapter") as bench:
            examiner = Examiner(bench, orders.plan, orders.grader, self._round_folder, audited=self._ledger.audited)
            run = EsmaRun(examiner, questions, orders.recipe, budget, orders.placement)
            result = await run(orders.level / GATES_PER_QUESTION)
            refusal, live = report(bench, result, self._round_folder), await self._server.calibration()
            if not isinstance(result.ruling, Skipped):
                self._ledger.spend(questions)
            if refusal or isinstance(result.ruling, Skipped):
                raise KnowsvcError(str(refusal))
            # Noted first, so that a kill cannot leave a promotion unwatched.
            self._ledger.probation = Probation.begin(result.release, bench.parent_id, live, result.ruling)
            self._ledger.in_round = False
            self._ledger.save(orders.folder)
            await bench.promote(result.release)
        out.print(f"Promoted: {result.release} is active.", style="bold green")

    async def _watch(self, probation: Probation) -> None:
        live, release = await self._server.calibration(probation.days), probation.release
        if live["active"] != release:
            self._say(f"Release {live['active']} is active, so {release} is no longer watched.")
        elif fault := (looked := probation.model_copy()).look(live, self._orders.min_labels):
            active = (await self._server.rollback())["active"]
            out.print(f"Rolled back to {active}, from {release}: {fault}.", style="bold yellow")
        elif looked.is_over:
            why = "is not detectably worse" if looked.compared else "has too few audits to be compared"
            self._say(f"Release {release} stays: its live calibration {why}.")
        else:
            self._say(f"Watching {release} over its first {self._orders.min_labels} labels.")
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
