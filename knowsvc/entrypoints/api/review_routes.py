"""The queue's routes. An application may read the outcome of its own items; the rest is for reviewers."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from knowsvc.entrypoints.api.http import Route, json_response, while_connected
from knowsvc.entrypoints.api.inputs import ID_PATTERN, body_of, checked_id, query_of
from knowsvc.entrypoints.api.keys import caller_of
from knowsvc.entrypoints.api.schema import takes_body, takes_query
from knowsvc.review import erasing, queue
from knowsvc.review.service import ReviewService

router = APIRouter(route_class=Route)

Answer = Annotated[str, Field(pattern=r"\S")]


class _Page(BaseModel):
    status: queue.Status | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    after: Annotated[str, Field(pattern=f"^{ID_PATTERN}$")] = ""


class _Wait(BaseModel):
    wait: Annotated[float, Field(ge=0, le=600)] = 0


class _Lease(BaseModel):
    lease_expires: float | None = None


class _Release(_Lease):
    skip: bool = False


class _Decision(BaseModel):
    correct: bool
    answer: Answer | None = None


def reviews_of(request: Request) -> ReviewService:
    reviews: ReviewService = request.app.state.knowsvc.reviews
    return reviews


@router.get("/v1/queue")
async def show_queue(request: Request) -> Response:
    """How many items wait, and since when."""
    return json_response(await reviews_of(request).database.read(queue.summary))


@router.get("/v1/reviews", openapi_extra=takes_query(_Page))
async def list_reviews(request: Request) -> Response:
    reviews, page = reviews_of(request), query_of(request, _Page)
    await reviews.recorder.flush()
    return json_response(await reviews.database.write(queue.page, page.status, page.limit, page.after))


@router.post("/v1/reviews/claim")
async def claim_review(request: Request) -> Response:
    """Lease the next item. 204 if there is none."""
    reviews = reviews_of(request)
    await reviews.recorder.flush()
    item = await reviews.database.write(queue.claim, reviews.settings.lease_seconds)
    return json_response(item) if item else Response(status_code=204)


@router.get("/v1/reviews/{review_id}", openapi_extra=takes_query(_Wait))
async def show_review(review_id: str, request: Request) -> Response:
    """With `wait`, it answers when the item is resolved, or after that many seconds."""
    waiting = reviews_of(request).wait_for(
        checked_id(review_id), caller_of(request.scope), query_of(request, _Wait).wait
    )
    return json_response(await while_connected(request.receive, waiting))


@router.post("/v1/reviews/{review_id}/resolve", openapi_extra=takes_body(_Decision))
async def resolve_review(review_id: str, request: Request) -> Response:
    decision = await body_of(request, _Decision)
    return json_response(await reviews_of(request).resolve(checked_id(review_id), decision.correct, decision.answer))


@router.post("/v1/reviews/{review_id}/release", openapi_extra=takes_body(_Release))
async def release_review(review_id: str, request: Request) -> Response:
    """Give a claimed item back."""
    database, body = reviews_of(request).database, await body_of(request, _Release)
    return json_response(await database.write(queue.release, checked_id(review_id), body.lease_expires, skip=body.skip))


@router.post("/v1/reviews/{review_id}/renew", openapi_extra=takes_body(_Lease))
async def renew_lease(review_id: str, request: Request) -> Response:
    reviews, lease = reviews_of(request), (await body_of(request, _Lease)).lease_expires
    return json_response(
        await reviews.database.write(queue.renew, checked_id(review_id), lease, reviews.settings.lease_seconds)
    )


@router.delete("/v1/reviews/{review_id}")
async def delete_review(review_id: str, request: Request) -> Response:
    """Erase the item, with its text, its verdict and its label."""
    database = reviews_of(request).database
    await database.write(erasing.review, checked_id(review_id))
    await database.truncate_log()
    return json_response({"id": review_id, "deleted": True})
