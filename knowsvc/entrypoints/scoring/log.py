"""A file of logs, which is read once to check and count it, and once more to score it."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from knowsvc.entrypoints.scoring.replies import LoggedReply, logged_reply
from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Columns
from knowsvc.evaluation.questions.files import file_records
from knowsvc.evaluation.questions.records import FileRecord


class Log:
    """A counted log. It raises `DataError` where no row has a reply, since the file was then misread."""

    def __init__(self, path: Path, columns: Columns) -> None:
        self._path, self._columns = path, columns
        self.rows = 0
        names: dict[str, None] = {}
        first, problem = None, None
        for record in file_records(path, columns):
            self.rows += 1
            names |= dict.fromkeys(record.values)
            try:
                first = first or logged_reply(record, columns)
            except DataError as error:
                problem = problem or error
        if first is None:
            raise problem or DataError(f"{path}: there are no rows in it")
        folded_names = tuple(name.casefold() for name in names if name)
        if columns.context and not columns.context.casefold().startswith(folded_names):
            raise DataError(f"{path}: --context-column names {columns.context!r}, but no row has that column")
        self.first_reply: LoggedReply = first
        self.names = list(names)

    def records(self) -> Iterator[FileRecord]:
        """Rows that were written to it in the meantime wait for the next run."""
        return islice(file_records(self._path, self._columns), self.rows)
