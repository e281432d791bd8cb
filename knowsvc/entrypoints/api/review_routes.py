"""The queue's routes. An application may read the outcome of its own items; the rest is for reviewers."""

import re
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import AfterValidator, Field

from knowsvc.entrypoints.api.http import Route, StrictBody, json_response, while_connected
from knowsvc.entrypoints.api.keys import caller_of, profile_of, profiles_of
from knowsvc.errors import NotFoundError
from knowsvc.review import erasing, queue
from knowsvc.review.service import ReviewService

router = APIRouter(route_class=Route)

ID_PATTERN = r"[A-Za-z0-9_-]{1,100}"


def _checked_id(text: str) -> str:
    """Text that cannot be an id gets a 404, and never reaches the database."""
    if not re.fullmatch(ID_PATTERN, text):
        raise NotFoundError(f"There is nothing with the id {text[:100]!r}", code="not_found")
    return text


Id = Annotated[str, AfterValidator(_checked_id)]
Answer = Annotated[str, Field(pattern=r"\S")]
PageSize = Annotated[int, Query(ge=1, le=1000)]


class Lease(StrictBody):
    """The lease that the caller holds, which is known by when it expires."""

    lease_expires: float | None = None


class ReturnedLease(Lease):
    """A lease that is given up. With `skip`, its item goes behind the others for a while."""

    skip: bool = False


class Decision(StrictBody):
    """A reviewer's ruling on a draft, with the right answer if they know it."""

    correct: bool
    answer: Answer | None = None


def reviews_of(request: Request) -> ReviewService:
    reviews: ReviewService = request.app.state.knowsvc.reviews
    return reviews


@router.get("/v1/profiles")
async def list_profiles(request: Request) -> Response:
    """The profiles that this key may use, its default first."""
    profiles = [profile_of(request.scope, name) for name in profiles_of(request.scope)]
    return json_response({"object": "list", "data": [{"id": each.name, "mode": each.mode} for each in profiles]})


@router.get("/v1/queue")
async def show_queue(request: Request) -> Response:
    """How many items wait, and since when."""
    return json_response(await reviews_of(request).database.read(queue.summary))


@router.get("/v1/reviews")
async def list_reviews(
    request: Request,
    status: queue.Status | None = None,
    limit: PageSize = 50,
    after: Annotated[str, Query(pattern=f"^({ID_PATTERN})?$")] = "",
) -> Response:
    reviews = reviews_of(request)
    await reviews.recorder.flush()
    return json_response(await reviews.database.write(queue.page, status, limit, after))


@router.post("/v1/reviews/claim")
async def claim_review(request: Request) -> Response:
    """Lease the next item. 204 if there is none."""
    reviews = reviews_of(request)
    await reviews.recorder.flush()
    item = await reviews.database.write(queue.claim, reviews.settings.lease_seconds)
    return json_response(item) if item else Response(status_code=204)


@router.get("/v1/reviews/{review_id}")
async def show_review(review_id: Id, request: Request, wait: Annotated[float, Query(ge=0, le=600)] = 0) -> Response:
    """With `wait`, it answers when the item is resolved, or after that many seconds."""
    waiting = reviews_of(request).wait_for(review_id, caller_of(request.scope), wait)
    return json_response(await while_connected(request.receive, waiting))


@router.post("/v1/reviews/{review_id}/resolve")
async def resolve_review(review_id: Id, decision: Decision, request: Request) -> Response:
    return json_response(await reviews_of(request).resolve(review_id, decision.correct, decision.answer))


@router.post("/v1/reviews/{review_id}/release")
async def release_review(
    review_id: Id, lease: Annotated[ReturnedLease, Body(default_factory=ReturnedLease)], request: Request
) -> Response:
    """Give a claimed item back."""
    database = reviews_of(request).database
    return json_response(await database.write(queue.release, review_id, lease.lease_expires, skip=lease.skip))


@router.post("/v1/reviews/{review_id}/renew")
async def renew_lease(
    review_id: Id, lease: Annotated[Lease, Body(default_factory=Lease)], request: Request
) -> Response:
    reviews = reviews_of(request)
    seconds = reviews.settings.lease_seconds
    return json_response(await reviews.database.write(queue.renew, review_id, lease.lease_expires, seconds))


@router.delete("/v1/reviews/{review_id}")
async def delete_review(review_id: Id, request: Request) -> Response:
    """Erase the item, with its text, its verdict and its label."""
    database = reviews_of(request).database
    await database.write(erasing.review, review_id)
    await database.truncate_log()
    return json_response({"id": review_id, "deleted": True})
