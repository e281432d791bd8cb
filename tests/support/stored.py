"""Put the database that a released version stored where a test's own would be."""

import shutil
from contextlib import closing

import psycopg


def restore(folder, database, database_url, home):
    if database.is_shared:
        with closing(psycopg.connect(database_url, autocommit=True)) as connection:
            connection.execute((folder / "postgresql.sql").read_text(encoding="utf-8"))
    else:
        home.mkdir()
        shutil.copy(folder / "home/knowsvc.db", home)
