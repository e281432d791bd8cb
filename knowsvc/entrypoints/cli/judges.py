"""The models that help a command: the one that grades, the one that compares samples, and one that writes questions."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from itertools import count

from knowsvc.chat.prompts import NO_THINKING
from knowsvc.common.addresses import printable_url
from knowsvc.common.client import Client, remote
from knowsvc.core.prepared import encoders_for
from knowsvc.entrypoints.cli.console import notes
from knowsvc.entrypoints.cli.progress import phase
from knowsvc.entrypoints.connecting import connect
from knowsvc.errors import KnowsvcError
from knowsvc.evaluation.asking.agreement import ENTAILMENT_MODEL, Agreement, Entailment, JudgeAgreement, Overlap
from knowsvc.evaluation.asking.runner import together
from knowsvc.evaluation.grading.graders import BUILT_IN, BY_KIND, Grader, Judge, WithReader
from knowsvc.evaluation.questions import Question
from knowsvc.evaluation.questions.articles import ANSWERABLE, UNANSWERABLE, ArticleSentence, write_questions
from knowsvc.evaluation.report.labels import excerpt
from knowsvc.protocol import Json
from knowsvc.settings import Settings

_EXAMPLES = 3
_NO_VERDICT: Json = {"abstention": {"mode": "off", "synthetic": True}}


@asynccontextmanager
async def open_grader(
    client: Client | None, name: str | None, model: str | None, url: str | None, *, with_reader: bool = True
) -> AsyncIterator[Grader]:
    if name in BUILT_IN and (model or url):
        raise KnowsvcError(f"--grader {name} uses no judge: leave out --judge-model and --judge-url")
    if url or model:
        async with _open_judge(model, url) as judge:
            yield judge
    elif name == "judge":
        if client is None:
            raise KnowsvcError("--grader judge needs --judge-model, or --judge-url")
        yield Judge("judge: the model itself", client, _NO_VERDICT)
    elif name in (None, BY_KIND.name) and with_reader and (encoders := encoders_for(Settings.load(), None)).reader:
        yield WithReader(encoders)
    else:
        yield BUILT_IN[name or BY_KIND.name]


@asynccontextmanager
async def open_agreement(name: str, model: str | None, url: str | None) -> AsyncIterator[Agreement]:
    if name == "overlap":
        if model or url:
            raise KnowsvcError("--agreement overlap uses no model: give --agreement entailment or judge")
        yield Overlap()
    elif name == "entailment":
        if url:
            raise KnowsvcError("--agreement-url is for --agreement judge: an entailment model is loaded here")
        yield Entailment(model or ENTAILMENT_MODEL, Settings.load().device)
    elif model or url:
        async with _open_judge(model, url) as judge:
            yield JudgeAgreement(judge)
    else:
        raise KnowsvcError("--agreement judge needs --agreement-model, or --agreement-url")


@asynccontextmanager
async def _open_judge(model: str | None, url: str | None) -> AsyncIterator[Judge]:
    async with _open_other_model(model, url) as (client, fields):
        yield Judge(f"judge: {model or printable_url(url or '')}", client, fields)


@asynccontextmanager
async def _open_other_model(model: str | None, url: str | None) -> AsyncIterator[tuple[Client, Json]]:
    """The other model's client, and the fields that each request to it needs."""
    if url:
        async with remote(url, Settings.load().judge_api_key, any_api=True) as server:
            fields: Json = {"model": model} if model else {}
            # Another kind of server may refuse a field that it doesn't know.
            if await server.is_knowsvc():
                fields |= _NO_VERDICT
            yield server, fields
    else:
        async with connect(None, model) as loaded:
            yield loaded, _NO_VERDICT


async def questions_from(
    sentences: Sequence[ArticleSentence], client: Client, model: str | None, url: str | None, concurrency: int
) -> list[Question]:
    """The judge writes them where one is named, and otherwise the model itself."""
    itself = nullcontext((client, _NO_VERDICT | {"chat_template_kwargs": NO_THINKING}))
    places = asyncio.Semaphore(concurrency)
    done = count(1)
    async with _open_other_model(model, url) if model or url else itself as (writer, fields):
        with phase("Writing questions", len(sentences)) as show:

            async def write(sentence: ArticleSentence) -> list[Question]:
                async with places:
                    written = await write_questions(sentence, writer, fields)
                show(next(done), "")
                return written

            questions = [question for written in await together(map(write, sentences)) for question in written]
    kinds = Counter(question.set for question in questions)
    author = model or (printable_url(url) if url else "the model itself")
    notes.print(
        f"From {len(sentences):,} sentences, {author} wrote {kinds[ANSWERABLE]:,} "
        f"usable questions. {kinds[UNANSWERABLE]:,} are also asked without the sentence that answers them."
    )
    for question in questions[:_EXAMPLES]:
        notes.print(f"  {excerpt(question.question)}  {excerpt(' '.join(question.answers)) or '(no answer)'}")
    return questions
