"""Open a session, and the run of a scope in it."""

from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from knowsvc.training.data import Grading, Plan, Question, is_made
from knowsvc.training.service import Evaluator, ReaderEvaluator, Session
from trainer.budget import Budget
from trainer.esma.check_run import CheckRun
from trainer.esma.recipe import Placement, Recipe
from trainer.esma.run import EsmaRun
from trainer.run import Run


def open_session(
    recipe: Recipe, url: str | None, model: str | None, profile: str | None
) -> AbstractAsyncContextManager[Session]:
    scope = recipe.scope
    return Session.open(url, model, on_server=scope == "adapter", for_reader=scope == "check", profile=profile)


def new_run(
    session: Session,
    plan: Plan,
    grading: Grading,
    folder: Path,
    questions: Sequence[Question],
    recipe: Recipe,
    budget: Budget,
    placement: Placement,
    audited: Collection[str] | None = None,
) -> Run:
    if recipe.scope == "check":
        has_made = any(map(is_made, questions))
        evaluator = ReaderEvaluator(session, plan, grading, folder, audited, has_made_replies=has_made)
        return CheckRun(evaluator, questions, recipe, budget)
    return EsmaRun(Evaluator(session, plan, grading, folder, audited), questions, recipe, budget, placement)
