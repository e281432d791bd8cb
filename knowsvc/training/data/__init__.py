"""What a trainer learns from: questions, their split, and how replies to them are graded."""

from knowsvc.entrypoints.cli.reading import read_questions
from knowsvc.evaluation.asking.runner import row_keys, together
from knowsvc.evaluation.questions import Columns, Question, load_questions
from knowsvc.evaluation.questions.plan import Plan
from knowsvc.evaluation.questions.public import download
from knowsvc.evaluation.rows import Row
from knowsvc.evaluation.split import HELD_OUT_SHARE, is_held_out, is_reserved, question_hash
from knowsvc.protocol import TaskName
from knowsvc.signals.readout import MetaReadout, task_readout
from knowsvc.training.data.grading import Grading, MarkedClaim
from knowsvc.training.data.meta_pass import meta_states
from knowsvc.training.data.outcome import Outcome
from knowsvc.training.data.replies import is_made, read_replies, teaches_reader

__all__ = [
    "HELD_OUT_SHARE",
    "Columns",
    "Grading",
    "MarkedClaim",
    "MetaReadout",
    "Outcome",
    "Plan",
    "Question",
    "Row",
    "TaskName",
    "download",
    "is_held_out",
    "is_made",
    "is_reserved",
    "load_questions",
    "meta_states",
    "question_hash",
    "read_questions",
    "read_replies",
    "row_keys",
    "task_readout",
    "teaches_reader",
    "together",
]
