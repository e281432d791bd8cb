"""From graded rows to figures with intervals: as data, as a page, and as tables for the terminal."""

from knowsvc.evaluation.report.comparison import compare
from knowsvc.evaluation.report.page import write_report
from knowsvc.evaluation.report.schema import Comparison, Report
from knowsvc.evaluation.report.summary import summarise

__all__ = ["Comparison", "Report", "compare", "summarise", "write_report"]
