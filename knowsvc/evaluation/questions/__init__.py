"""Questions with gold answers or graded replies, from a file, the starter set or a public set."""

from knowsvc.evaluation.questions.question import Columns, Question
from knowsvc.evaluation.questions.sources import QuestionSet, load_questions, read_set

__all__ = ["Columns", "Question", "QuestionSet", "load_questions", "read_set"]
