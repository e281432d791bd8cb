"""The queue's routes. An application may read the outcome of its own items; the rest is for reviewers."""

import re
from typing import Annotated

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import AfterValidator, Field

from knowsvc.entrypoints.api.http import Route, StrictBody, json_response, while_connected
from knowsvc.entrypoints.api.keys import caller_of, profile_of, profiles_of
from knowsvc.errors import NotFoundError
from knowsvc.review import erasing, listing, queue, stored_profiles
from knowsvc.review.records import Kind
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
Name = Annotated[str, Field(pattern=f"^{ID_PATTERN}$")]
Seconds = Annotated[float, Field(gt=0)]
Words = Annotated[str | None, Query(max_length=500, pattern=r"^[^\x00]*$")]


class Lease(StrictBody):
    """The lease that the caller holds, which is known by when it expires."""

    lease_expires: float | None = None


class ReturnedLease(Lease):
    """A lease that is given up. With `skip`, its item goes behind the others for a while."""

    skip: bool = False


class RenewedLease(Lease):
    """A lease that goes on: for `lease_seconds`, if that is less than the server's setting."""

    lease_seconds: Seconds | None = None


class Holder(StrictBody):
    """Any name that tells the users of one key apart, such as a browser tab's."""

    holder: Name | None = None


class ClaimBody(Holder):
    """Which items the caller takes, and for how long if that is less than the server's setting."""

    profile: str | None = None
    kind: Kind | None = None
    lease_seconds: Seconds | None = None


def reviews_of(request: Request) -> ReviewService:
    reviews: ReviewService = request.app.state.knowsvc.reviews
    return reviews


def checked_profile(request: Request, name: str | None) -> str | None:
    """A filter by profile. One that is unknown, or another key's, is refused."""
    return None if name is None else profile_of(request.scope, name).name


def _lease_seconds(request: Request, asked: float | None) -> float:
    longest = reviews_of(request).settings.lease_seconds
    return min(asked or longest, longest)


@router.get("/v1/profiles")
async def list_profiles(request: Request) -> Response:
    """The profiles that this key may use, its default first."""
    profiles = [profile_of(request.scope, name) for name in profiles_of(request.scope)]
    return json_response({"object": "list", "data": [{"id": each.name, "mode": each.mode} for each in profiles]})


@router.get("/v1/queue")
async def show_queue(
    request: Request, profile: str | None = None, kind: Kind | None = None, holder: Name | None = None
) -> Response:
    """How many items wait, since when, and how many of them are claimed."""
    caller, profile = caller_of(request.scope), checked_profile(request, profile)
    database, profiles = reviews_of(request).database, profiles_of(request.scope)
    counts = await database.read(queue.summary, caller, profile, kind, holder)
    profiles += await database.read(stored_profiles.demos, profiles)
    return json_response(counts | {"profiles": profiles, "reviewer": caller.name})


@router.get("/v1/reviews")
async def list_reviews(
    request: Request,
    status: listing.Status | None = None,
    kind: Kind | None = None,
    profile: str | None = None,
    reviewer: Words = None,
    correct: bool | None = None,
    user: str | None = None,
    q: Words = None,
    order: listing.Order = "oldest",
    limit: PageSize = 50,
    after: Annotated[str, Query(pattern=rf"^({ID_PATTERN}(:[0-9]{{1,12}}\.[0-9]{{1,20}})?)?$")] = "",
) -> Response:
    """With `order=decided`, the resolved items, from the latest decision back. `q` searches their text."""
    reviews, caller = reviews_of(request), caller_of(request.scope)
    filters = listing.Filters(status, kind, checked_profile(request, profile), reviewer, correct, user, q)
    await reviews.recorder.flush()
    if status in ("open", "claimed"):
        await reviews.database.write(queue.reopen_expired)
    return json_response(await reviews.database.read(listing.page, caller, filters, order, limit, after))


@router.post("/v1/reviews/claim")
async def claim_review(claim: Annotated[ClaimBody, Body(default_factory=ClaimBody)], request: Request) -> Response:
    """Lease the next item. 204 if there is none."""
    reviews, seconds = reviews_of(request), _lease_seconds(request, claim.lease_seconds)
    wanted = (checked_profile(request, claim.profile), claim.kind, claim.holder)
    await reviews.recorder.flush()
    item = await reviews.database.write(queue.claim, caller_of(request.scope), seconds, *wanted)
    return json_response(item) if item else Response(status_code=204)


@router.post("/v1/reviews/release")
async def release_reviews(body: Annotated[Holder, Body(default_factory=Holder)], request: Request) -> Response:
    """Give back every item that this key claimed as this `holder`."""
    count = await reviews_of(request).database.write(queue.release_all, caller_of(request.scope), body.holder)
    return json_response({"released": count})


@router.get("/v1/reviews/{review_id}")
async def show_review(review_id: Id, request: Request, wait: Annotated[float, Query(ge=0, le=600)] = 0) -> Response:
    """With `wait`, it answers when the item is resolved, or after that many seconds."""
    waiting = reviews_of(request).long_polls.wait_for(review_id, caller_of(request.scope), wait)
    return json_response(await while_connected(request.receive, waiting))


@router.post("/v1/reviews/{review_id}/release")
async def release_review(
    review_id: Id, lease: Annotated[ReturnedLease, Body(default_factory=ReturnedLease)], request: Request
) -> Response:
    """Give a claimed item back."""
    database, caller = reviews_of(request).database, caller_of(request.scope)
    return json_response(await database.write(queue.release, review_id, caller, lease.lease_expires, skip=lease.skip))


@router.post("/v1/reviews/{review_id}/renew")
async def renew_lease(
    review_id: Id, lease: Annotated[RenewedLease, Body(default_factory=RenewedLease)], request: Request
) -> Response:
    database, seconds = reviews_of(request).database, _lease_seconds(request, lease.lease_seconds)
    return json_response(
        await database.write(queue.renew, review_id, caller_of(request.scope), lease.lease_expires, seconds)
    )


@router.delete("/v1/reviews/{review_id}")
async def delete_review(review_id: Id, request: Request) -> Response:
    """Erase the item, with its text and its label. Its verdict goes with the last of its items."""
    database = reviews_of(request).database
    gone = await database.write(erasing.review, review_id, caller_of(request.scope))
    await database.truncate_log()
    return json_response({"id": review_id, "deleted": True, **gone})
