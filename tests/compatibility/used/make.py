"""Store homes as long use leaves them: `python -m tests.compatibility.used.make NAME`.

Run it for each release, under a new name. A folder that is already here is never made again.

    queue, postgresql.sql   A database with one of everything. `items` in its expected file names each item.
    calibrated              An own calibration that certifies a risk, a profile's calibration, and a trained readout.
    self-calibrated         A home whose server calibrated itself on the whole suite.
    recording               What `calibrate --record` wrote.
    questions.jsonl         Questions that a test refits on.
    expected                Requests, and what this version replied after it had opened the above.
"""

import gzip
import json
import shutil
import sys
import tempfile
from contextlib import chdir, contextmanager

from tests.compatibility.make_offered import dump
from tests.compatibility.used import exchanges, make_calibrations, make_queue, opening
from tests.support.postgres import running_postgres

CONFIG = """\
[profiles.support]
mode = "review"
min_confidence = 1
reuse = true

[profiles.sales]
audit_rate = 1

[keys]
helpdesk = {role = "app", secret_env = "HELPDESK", profiles = ["support"]}
shop = {role = "app", secret_env = "SHOP", profiles = ["sales"]}
day = {role = "reviewer", secret_env = "DAY", profiles = ["support"]}
night = {role = "reviewer", secret_env = "NIGHT"}
"""
KEPT = ("model", "queue", "calibrated", "self-calibrated", "recording")


@contextmanager
def in_a_copy(folder):
    with tempfile.TemporaryDirectory() as scratch, chdir(opening.copy(folder, scratch)):
        yield


def store(folder, postgres):
    """Returns the ids of what it made."""
    folder.mkdir()
    (folder / "knowsvc.toml").write_text(CONFIG)
    with in_a_copy(folder):
        with opening.configured("unused"):
            make_calibrations.make_model()
        database_url = postgres.new_database()
        ids = {"sqlite": make_queue.fill(), "postgresql": make_queue.fill(database_url)}
        ids["releases"] = make_calibrations.make_calibrated()
        make_calibrations.make_self_calibrated()
        for name in KEPT:
            shutil.copytree(name, folder / name, ignore=shutil.ignore_patterns("*.lock", "calibrating"))
        shutil.copy("questions.jsonl", folder)
    for home in ("calibrated", "self-calibrated"):
        (folder / home / "knowsvc.db").unlink()  # It has no rows.
    (folder / "postgresql.sql").write_text(dump(database_url), encoding="utf-8")
    return ids


def pin(folder, postgres, ids):
    expected = {}
    with in_a_copy(folder):
        expected["sqlite"] = make_queue.pin(ids["sqlite"])
        expected["postgresql"] = make_queue.pin(ids["postgresql"], postgres.new_database())
        expected["calibrated"] = make_calibrations.pin_calibrated(ids["releases"])
        expected["self-calibrated"] = make_calibrations.pin_self_calibrated()
    with in_a_copy(folder), opening.serving("calibrated") as server:
        expected["replies"] = exchanges.further_replies(server)
    (folder / "expected").mkdir()
    for name, content in expected.items():
        (folder / "expected" / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(content).encode()))


def main(name):
    with running_postgres() as postgres:
        ids = store(opening.USED / name, postgres)
        pin(opening.USED / name, postgres, ids)


if __name__ == "__main__":
    main(sys.argv[1])
