"""The routes for recorded verdicts, their labels, and the live figures that the labels give."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from knowsvc.entrypoints.api.http import Route, StrictBody, json_response
from knowsvc.entrypoints.api.keys import caller_of, profile_of
from knowsvc.entrypoints.api.review_routes import ID_PATTERN, Answer, Id, PageSize, checked_profile, reviews_of
from knowsvc.review import erasing, labels, samples
from knowsvc.review.retention import DAY
from knowsvc.review.trust import Advisor

router = APIRouter(route_class=Route)


class Feedback(StrictBody):
    """An application's word on whether one of its answers was correct."""

    completion_id: Id
    correct: bool
    choice: Annotated[int, Field(ge=0)] = 0
    answer: Answer | None = None


@router.get("/v1/verdicts/{completion_id}")
async def show_verdicts(completion_id: Id, request: Request) -> Response:
    """A completion's verdicts, for clients that drop the fields that they don't know."""
    reviews, caller = reviews_of(request), caller_of(request.scope)
    found = await reviews.once_recorded(lambda: reviews.database.read(labels.visible_verdicts, completion_id, caller))
    return json_response({"object": "list", "data": found})


@router.delete("/v1/verdicts/{completion_id}")
async def delete_verdicts(completion_id: Id, request: Request) -> Response:
    """Erase all that is stored about a completion: its verdicts, its labels, and every item of it, open or decided."""
    reviews, caller = reviews_of(request), caller_of(request.scope)
    gone = await reviews.once_recorded(lambda: reviews.database.write(erasing.completion, completion_id, caller))
    await reviews.database.truncate_log()
    return json_response({"id": completion_id, "deleted": True, **gone})


@router.post("/v1/feedback")
async def give_feedback(body: Feedback, request: Request) -> Response:
    """The application's own label. It replaces its earlier one, and never a person's."""
    reviews, caller = reviews_of(request), caller_of(request.scope)
    label = (body.completion_id, body.choice, body.correct, body.answer)
    return json_response(await reviews.once_recorded(lambda: reviews.database.write(labels.feedback, *label, caller)))


@router.get("/v1/labels")
async def list_labels(
    request: Request,
    limit: PageSize = 100,
    after: Annotated[str, Query(pattern=f"^({ID_PATTERN}:[0-9]{{1,3}})?$")] = "",
    profile: str | None = None,
) -> Response:
    caller, profile = caller_of(request.scope), checked_profile(request, profile)
    return json_response(await reviews_of(request).database.read(labels.page, caller, profile, limit, after))


@router.get("/v1/calibration")
async def show_calibration(
    request: Request, days: Annotated[float | None, Query(gt=0, le=36_500)] = None, profile: str | None = None
) -> Response:
    """One profile's live figures for each release and task, from the labels on the last `days` of answers."""
    reviews, chosen = reviews_of(request), profile_of(request.scope, profile)
    since = reviews.live_since(days or reviews.settings.live_days)
    await reviews.recorder.flush()
    found = await reviews.database.scan(samples.by_release, since, chosen.name)
    older = await reviews.database.scan(samples.older_labels, since, chosen.name)
    releases = request.app.state.knowsvc.releases
    active = releases.of(chosen.name).id
    advisor = Advisor(chosen.name, chosen.audit_rate, await asyncio.to_thread(releases.registry.is_from_labels, active))
    data = await asyncio.to_thread(advisor.report, found, older, active)
    about = {"profile": chosen.name, "active": active, "audit_rate": chosen.audit_rate}
    return json_response({**about, "days": round((time.time() - since) / DAY, 2), "data": data})
