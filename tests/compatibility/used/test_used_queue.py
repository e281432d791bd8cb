"""A database with one of everything opens whole, and work on it goes on. See make.py for the folders."""

from contextlib import chdir

import pytest

from tests.compatibility.comparing import differences
from tests.compatibility.used import exchanges, opening
from tests.support.webhooks import receiving

pytestmark = pytest.mark.xdist_group("used queue")

# Database 0002 kept no `safety_identifier`, so the items that wait in it are not known to be one person's.
NO_LONGER_TWINS = "waiting twins are answered/reply/answered_together: []"
# The visit itself sets this, so that the stored lease has not run out.
RENEWED_LEASE = "/lease_expires: "


def unexplained(found):
    return [each for each in found if not each.startswith(NO_LONGER_TWINS) and RENEWED_LEASE not in each]


@pytest.fixture(scope="module", params=opening.FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database(request):
    return request.param


@pytest.fixture(scope="module")
def expected(folder, database):
    return opening.expected(folder, database)


@pytest.fixture(scope="module")
def found(request, folder, database, expected, tmp_path_factory):
    """All that one visit finds. The writes change the database, so they come last."""
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else ""
    with chdir(opening.copy(folder, tmp_path_factory.mktemp("used"))), receiving() as application:
        opening.restore_queue(application, url)
        with opening.serving_queue(application, url) as server:
            return {
                "webhooks": exchanges.webhooks(application, len(expected["webhooks"])),
                "reads": exchanges.replayed(server, expected["reads"]),
                "exports": {arguments: exchanges.exported(arguments.split()) for arguments in expected["exports"]},
                "writes": exchanges.replayed(server, expected["writes"]),
            }


def test_each_key_reads_the_items_labels_and_verdicts_that_it_did(found, expected):
    assert expected["reads"] and unexplained(found["reads"]) == []


def test_its_retries_leases_twins_and_decisions_still_count(found, expected):
    assert expected["writes"] and unexplained(found["writes"]) == []
    assert any(each.startswith(NO_LONGER_TWINS) for each in found["writes"])


def test_its_pending_webhooks_are_sent(found, expected):
    assert expected["webhooks"] and differences(found["webhooks"], expected["webhooks"]) == []


def test_its_labels_export_with_every_row_and_column(found, expected):
    """A later version may export more of either."""
    for arguments, rows in expected["exports"].items():
        assert rows
        for row in rows:
            assert any(differences(each, row) == [] for each in found["exports"][arguments]), (arguments, row)
