"""Grading a reply against its gold answer, with one module for each kind of gold answer."""

from knowsvc.evaluation.grading.aliases import matches_alias, matches_exactly
from knowsvc.evaluation.grading.calls import grade_arguments
from knowsvc.evaluation.grading.fields import grade_fields
from knowsvc.evaluation.grading.kinds import grade, grade_refusal, match

__all__ = ["grade", "grade_arguments", "grade_fields", "grade_refusal", "match", "matches_alias", "matches_exactly"]
