"""A server's labelled traffic, for a trainer that runs beside it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from knowsvc.common.client import Client, remote
from knowsvc.evaluation.questions import Question, labels
from knowsvc.evaluation.split import question_hash
from knowsvc.protocol import DEFAULT_PROFILE
from knowsvc.settings import Settings


@dataclass(frozen=True)
class LiveServer:
    """A server that may be down at times, and the home that the trainer shares with it."""

    url: str
    home: Path
    client: Client

    @classmethod
    @asynccontextmanager
    async def open(cls, url: str | None, profile: str | None = None) -> AsyncIterator[Self]:
        settings = Settings.load()
        url = url or settings.url or f"http://127.0.0.1:{settings.port}"
        async with remote(url, settings.api_key, profile) as client:
            yield cls(url, settings.home, client)

    @property
    def weights(self) -> Client:
        """A client of the history that holds trained releases, whichever profile they were trained for."""
        return self.client.for_profile(self.client.profile and DEFAULT_PROFILE)

    async def labelled(self, *, with_replies: bool) -> tuple[dict[str, Question], set[str]]:
        """The questions that can train, by their labels' ids, and the hashes of those that were random audits."""
        stored = await self.client.labels()
        questions = labels.as_questions(stored, with_replies=with_replies)
        audits = labels.uniform_sample(stored, audits_wait=bool((await self.client.queue())["audits"]))
        return questions, {question_hash(questions[name].question) for name in audits & questions.keys()}
