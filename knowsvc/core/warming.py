"""Load the encoders at a server's start, so that no request waits for a download, and say what is missing."""

import asyncio
import logging

from knowsvc.calibration import prior
from knowsvc.calibration.heads import Calibration
from knowsvc.claims.languages import language_of
from knowsvc.engines.encoders import Encoders, is_same_reader
from knowsvc.errors import EngineError

logger = logging.getLogger(__name__)


async def load_languages() -> None:
    await asyncio.to_thread(language_of, "Hello", "Hello")


async def load_encoders(encoders: Encoders, calibration: Calibration | None) -> None:
    await load_languages()
    try:
        await encoders.describe(["Hello"])
    except EngineError as error:
        logger.warning(
            "%s. Without that encoder, every sentence is scored as a claim and none is read against its sources: a "
            "greeting may be withheld, and a refusal called known. Set KNOWSVC_ENCODER to a folder that holds it",
            error,
        )
    if not (calibration and calibration.needs_word_rules):
        await _load_reader(encoders, calibration.reader if calibration else prior.READER)


async def _load_reader(encoders: Encoders, fitted_with: str | None) -> None:
    if encoders.reader is None:
        logger.warning("KNOWSVC_READER is none, so answers from sources get much less accurate confidences")
        return
    logger.info("Loading the reader, %s", encoders.reader)
    try:
        await encoders.entail([("Hello", "Hello")])
    except EngineError as error:
        logger.warning(
            "%s. Without that reader, answers from sources get much less accurate confidences. "
            "Set KNOWSVC_READER to a folder that holds it",
            error,
        )
        return
    if not is_same_reader(encoders.reader, fitted_with):
        logger.warning(
            "The calibration was not fitted with the reader %s, so its heads that need no reader serve. "
            "Run `knowsvc calibrate` to fit it with this one",
            encoders.reader,
        )
