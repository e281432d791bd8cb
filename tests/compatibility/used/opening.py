"""Serve a home in this process, and run commands on it. The working folder holds the model and the homes."""

import gzip
import json
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest

from knowsvc.common.identity import digest
from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.cli.main import run
from knowsvc.settings import Settings
from tests.support import servers

USED = Path(__file__).parent
FOLDERS = sorted(path.parent for path in USED.glob("*/expected"))
# Each named key's secret is its name.
NAMED_KEYS = ("helpdesk", "shop", "day", "night")


@contextmanager
def configured(home, **settings):
    """The environment that a server on this home and its commands share."""
    fixed = {"model": "model", "config": "knowsvc.toml", "api_key": "admin-key", "auto_calibrate": False}
    timeless = {"audit_rate": 0, "retention_days": 0, "live_days": 36_500}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (fixed | timeless | {"home": home, "port": servers.free_port()} | settings).items():
            patch.setenv(f"KNOWSVC_{name.upper()}", str(value))
        for name, value in servers.KEYS.items():
            patch.setenv(name, value)
        for name in NAMED_KEYS:
            patch.setenv(name.upper(), name)
        yield


@contextmanager
def serving(home, **settings):
    with configured(home, **settings):
        loaded = Settings()
        with closing(LocalEngine(loaded)) as engine, servers.serving_here(engine, loaded) as server:
            yield server


def serving_queue(application, database_url=""):
    """A server on the home `queue`, which tells the application of every event."""
    events = "review.created,review.resolved,review.amended"
    return serving("queue", database_url=database_url, webhook_events=events, **application.settings)


def restore_queue(application, database_url=""):
    """Load the dump, or take the SQLite file. Then undo what depends on the clock and on the application's port."""
    if database_url:
        connection = psycopg.connect(database_url)
        connection.execute(Path("postgresql.sql").read_text(encoding="utf-8"))
    else:
        connection = sqlite3.connect("queue/knowsvc.db")
    with closing(connection):
        connection.execute(f"UPDATE outbox SET address = '{digest(application.settings['webhook_urls'])}', due = 0")
        connection.execute(f"UPDATE reviews SET lease_expires = {time.time() + 3600} WHERE status = 'claimed'")
        connection.execute("UPDATE duties SET expires = 0")
        connection.commit()


def expected(folder, name):
    return json.loads(gzip.decompress(Path(folder, "expected", f"{name}.json.gz").read_bytes()))


def copy(folder, scratch):
    shutil.copytree(folder, scratch, dirs_exist_ok=True)
    return scratch


def command(*arguments, program=run):
    with pytest.raises(SystemExit) as ending:
        program([str(argument) for argument in arguments])
    assert not ending.value.code, ending.value.code
