"""What commands print. Users' and models' text is never read as markup."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from knowsvc.errors import KnowsvcError

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
notes = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


@contextmanager
def one_line_errors() -> Iterator[None]:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    logging.basicConfig(format="%(levelname)s:  %(message)s", level=logging.WARNING)
    try:
        yield
    except KnowsvcError as error:
        sys.exit(f"knowsvc: {error}")
    except OSError as error:
        sys.exit(f"knowsvc: {error.filename}: {error.strerror}" if error.filename else f"knowsvc: {error}")
