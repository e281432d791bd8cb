"""A real PostgreSQL on loopback, in a folder of its own."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.servers import free_port


def find_programs():
    """On the PATH, or where Debian keeps them."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, folder, fsync):
        self.folder, self.port, self._fsync = folder, free_port(), fsync
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--auth", "trust", "--username", "knowsvc", "--encoding", "UTF8", "--no-sync")

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "--wait", "--options", options, "--log", f"{self.folder}/log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    @contextmanager
    def hung(self):
        """It keeps its connections open, and answers on none."""
        master = psutil.Process(int(Path(self.folder, "data/postmaster.pid").read_text().partition("\n")[0]))
        master.suspend()
        try:
            for process in master.children():
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in (*master.children(), master):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://knowsvc:hunter2@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [find_programs() / program, *arguments, "--pgdata", f"{self.folder}/data"]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running_postgres(fsync="off"):
    """Without fsync it still keeps what it committed through its own crash, though not through the machine's."""
    with tempfile.TemporaryDirectory(prefix="knowsvc-postgres-") as folder:
        postgres = Postgres(folder, fsync)
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop()
