"""SQLite or PostgreSQL, brought up to date at first use, and worked on in threads of its own."""

import asyncio
import math
import socket
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakSet

import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy.dialects import postgresql, sqlite

from knowsvc.errors import DataError, KnowsvcError, UnavailableError
from knowsvc.settings import Settings

_P = ParamSpec("_P")
_T = TypeVar("_T")

_THREADS = 8
# Work that reads or changes whole tables gets this many times the time limit.
_LONG = 6
# The newest migration. The database lets no older replica decide or erase an item, so each connection names it.
VERSION = "0003"
# The server ends a statement, or a transaction of a replica that has frozen, by itself.
_BEGINNING = sa.text(
    "SELECT set_config('statement_timeout', :ms, true), set_config('idle_in_transaction_session_timeout', :ms, true),"
    f" set_config('knowsvc.version', '{VERSION}', true)"
)
_VERSION_TABLE = "knowsvc_version"
_MIGRATION_LOCK = int.from_bytes(b"knowsvc")
_ENGINE_OPTIONS: dict[str, Any] = {
    "pool_size": _THREADS,
    "hide_parameters": True,
    # A message may hold 1e999, which Python reads as an infinity, and that is no JSON.
    "json_serializer": lambda value: to_json(value, inf_nan_mode="null").decode(),
}


class Database:
    """A pool of connections. `read` and `write` run a function of a connection as one transaction."""

    def __init__(self, settings: Settings) -> None:
        self._url = _url(settings)
        self.is_shared = self._url.get_backend_name() == "postgresql"
        self._seconds = settings.database_timeout_seconds
        self._engine = _postgresql(self._url) if self.is_shared else _sqlite(self._url, self._seconds)
        # The last call failed to reach the database, or ran out of time.
        self.is_down = False
        self._lines: WeakSet[_Line] = WeakSet()
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="knowsvc-database")
        self._migrating = threading.Lock()
        # SQLite has one writer. Its own wait for the lock sleeps and polls, and starves some callers.
        self._writing = asyncio.Semaphore(_THREADS if self.is_shared else 1)
        self._current = False

    async def read(self, work: Callable[Concatenate[sa.Connection, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await self._run(lambda connection: work(connection, *args, **kwargs), writes=False)

    async def write(
        self, work: Callable[Concatenate[sa.Connection, _P], _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> _T:
        """Run `work` as one transaction, which is durable when this returns."""
        return await self._run(lambda connection: work(connection, *args, **kwargs), writes=True)

    async def scan(self, work: Callable[Concatenate[sa.Connection, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """As `read`, with a longer time limit, for work that reads many rows."""
        return await self._run(lambda connection: work(connection, *args, **kwargs), writes=False, patience=_LONG)

    async def check(self, *, long: bool = False) -> None:
        """With `long`, there is time for a migration."""
        await (self.scan if long else self.read)(lambda connection: connection.scalar(sa.select(1)))

    async def truncate_log(self) -> None:
        """Empty SQLite's write-ahead log, which would otherwise keep deleted text."""
        if not self.is_shared:
            await self.read(lambda connection: connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all())

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for line in list(self._lines):
            line.cut()
        self._engine.dispose()

    @asynccontextmanager
    async def time_limit(self, patience: int = 1) -> AsyncIterator[float]:
        """A block that fails as an `UnavailableError` if the database does, or at the deadline that it is given."""
        deadline = asyncio.get_running_loop().time() + patience * self._seconds
        try:
            async with asyncio.timeout_at(deadline):
                yield deadline
        except (sa.exc.IntegrityError, sa.exc.DataError) as error:
            # The driver's message may quote the row.
            raise DataError(f"The database refused the data ({type(error.orig).__name__})") from None
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
            self.is_down = True
            # The driver's first line has neither a row's text nor a password. It is for the log: it names the host.
            cause = str(getattr(error, "orig", error)).partition("\n")[0] or "it did not answer in time"
            raise UnavailableError("The database is unavailable", code="database_unavailable") from OSError(cause)

    async def _run(self, work: Callable[[sa.Connection], _T], *, writes: bool, patience: int = 1) -> _T:
        line = _Line()
        self._lines.add(line)

        def transaction() -> _T:
            self._migrate()
            if self.is_shared:
                return self._on_postgresql(work, line, patience * self._seconds)
            with self._transaction(writes=writes) as connection:
                return work(connection)

        async with self.time_limit(patience) as deadline, self._writing if writes else nullcontext():
            # The thread goes on where the caller is cancelled, so its deadline must too.
            cutting = asyncio.get_running_loop().call_at(deadline, line.cut)
            running = self._threads.submit(transaction)
            try:
                result = await asyncio.wrap_future(running)
            finally:
                if running.done():
                    cutting.cancel()
        self.is_down = False
        return result

    def _on_postgresql(self, work: Callable[[sa.Connection], _T], line: "_Line", seconds: float, tries: int = 2) -> _T:
        """Setting the time limits also finds a connection that is stale. The pool's own test of that has no limit."""
        has_begun = False
        try:
            with self._engine.connect() as connection, line.of(connection), connection.begin():
                connection.execute(_BEGINNING, {"ms": str(math.ceil(1000 * seconds))})
                has_begun = True
                return work(connection)
        except sa.exc.DBAPIError as error:
            if has_begun or tries == 1 or line.is_cut or not error.connection_invalidated:
                raise
        return self._on_postgresql(work, line, seconds, tries - 1)

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            if writes and not self.is_shared:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _migrate(self) -> None:
        if self._current:
            return
        from alembic import command
        from alembic.config import Config
        from alembic.runtime.migration import MigrationContext
        from alembic.script import ScriptDirectory

        if not self.is_shared:
            path = Path(self._url.database or "")
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):  # Closing an open database would drop its locks.
                path.touch(0o600, exist_ok=False)
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self._transaction(writes=True) as connection, self._migrating:
            if self.is_shared:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            found = MigrationContext.configure(
                connection, opts={"version_table": _VERSION_TABLE}
            ).get_current_revision()
            known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
            if found not in (None, *known):
                raise KnowsvcError(
                    f"The database has version {found}, and this knowsvc reads up to {known[0]}: upgrade knowsvc",
                    code="database_too_new",
                    status=503,
                )
            config.attributes.update(connection=connection, version_table=_VERSION_TABLE)
            command.upgrade(config, "head")
        if not self.is_shared:
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        self._current = True


class _Line:
    """The socket of one transaction. Cutting it frees the thread from a PostgreSQL that has stopped answering."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self.is_cut = False

    @contextmanager
    def of(self, connection: sa.Connection) -> Iterator[None]:
        driver: Any = connection.connection.driver_connection
        with socket.socket(fileno=socket.dup(driver.fileno())) as self._socket:
            if self.is_cut:
                raise TimeoutError
            yield

    def cut(self) -> None:
        self.is_cut = True
        if self._socket:
            with suppress(OSError):  # The transaction has ended.
                self._socket.shutdown(socket.SHUT_RDWR)


def insert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that can say what a conflict does."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.home / "knowsvc.db"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise KnowsvcError("KNOWSVC_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME, or sqlite:///FILE")


def _postgresql(url: sa.URL) -> sa.Engine:
    url = url.set(query={"connect_timeout": "3", "tcp_user_timeout": "10000", **url.query})
    try:
        return sa.create_engine(url, **_ENGINE_OPTIONS)
    except ImportError:
        raise KnowsvcError('PostgreSQL needs its driver: install knowsvc as in pip install ".[postgres]"') from None


def _sqlite(url: sa.URL, seconds: float) -> sa.Engine:
    # With no isolation level the driver begins no transaction of its own, and ours can take the write lock at once.
    options = {"timeout": seconds, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=options, **_ENGINE_OPTIONS)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.executescript("PRAGMA foreign_keys=ON; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")
        connection.create_function("knowsvc_version", 0, lambda: VERSION)
        # Some builds of SQLite let no trigger call such a function without this.
        connection.execute("PRAGMA trusted_schema=ON")

    return engine
