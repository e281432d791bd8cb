"""A trainer's own copy of the model: loading it, running batches on it, and saving what changed."""

from knowsvc.engines.encoders import LOGITS
from knowsvc.engines.lora import Factors, Lora
from knowsvc.engines.reader_adapter import ReaderAdapter
from knowsvc.training.model.marked import MarkedReply, Marker
from knowsvc.training.model.parent import Parent
from knowsvc.training.model.passes import BatchPasses, Prompter
from knowsvc.training.model.questions import TokenizedQuestions
from knowsvc.training.model.source import ModelSource

__all__ = [
    "LOGITS",
    "BatchPasses",
    "Factors",
    "Lora",
    "MarkedReply",
    "Marker",
    "ModelSource",
    "Parent",
    "Prompter",
    "ReaderAdapter",
    "TokenizedQuestions",
]
