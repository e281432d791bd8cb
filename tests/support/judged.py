"""Items whose verdicts a test writes out, claim by claim."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from knowsvc.review import queue
from knowsvc.review.database import Database
from knowsvc.review.records import StoredText
from knowsvc.settings import Settings
from tests.support.chat import user
from tests.support.records import record

SURE = {"confidence": 0.9, "problem": None, "support": None}


def doubted(problem, source="", words=""):
    """A weak claim's verdict. Its support is where the first message, `source`, has these words."""
    start = source.index(words)
    support = {"message": 0, "start": start, "end": start + len(words)} if words else None
    return {"confidence": 0.1, "problem": problem, "support": support}


def with_sentences(server, question, draft, verdicts, **parts):
    """`verdicts` has one for each sentence, by its text."""
    sentences = []
    for text, verdict in verdicts.items():
        start = draft.index(text)
        sentences.append({"text": text, "start": start, "end": start + len(text), "kind": "claim", **verdict})
    return _queued(server, question, draft, {"sentences": sentences, **parts})


def with_fields(server, question, value, verdicts, **parts):
    """`verdicts` has those of the members that are not sure."""
    fields = [{"path": f"/{name}", **verdicts.get(name, SURE)} for name in value]
    return _queued(server, question, json.dumps(value), {"fields": fields, **parts})


def _queued(server, question, draft, details):
    messages = user(question) if isinstance(question, str) else question
    made = record(0.1, "review", text=StoredText(messages, draft, details))
    # Playwright keeps an event loop running on this thread.
    with closing(Database(Settings(home=server.home))) as database, ThreadPoolExecutor(1) as other:
        return other.submit(asyncio.run, database.write(queue.add, made, None, 100)).result()
