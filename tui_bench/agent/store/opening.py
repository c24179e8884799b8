"""Opens the store, bringing an older format up to date. One that cannot be used is left as it is."""

from __future__ import annotations

import contextlib
import os
import re
import sqlite3

from tui_bench import __version__
from tui_bench.agent.resume.outputs import sync
from tui_bench.agent.store.schema import FORMAT, SCHEMA
from tui_bench.agent.store.store import Store
from tui_bench.core.errors import HostError

# What reading a row raises when SQLite's pages are sound and their content is not.
BAD_ROW = (ValueError, LookupError, TypeError, AttributeError)


def open_store(path: str) -> Store:
    db = sqlite3.connect(path)
    try:
        # Set first, this keeps WAL's index out of shared memory, which NFS cannot offer.
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        (found,) = db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise HostError(
                f"{path} is in format {found}, and tui-bench {__version__} reads up to {FORMAT}. "
                "It has been left as it is. Upgrade tui-bench."
            )
        db.execute("PRAGMA page_size = 2048")  # A job's commit writes five pages, however little it changes.
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA wal_autocheckpoint = 16000")  # Each syncs the disk, while no job can start.
        store = Store(db, path)
        if not found:
            db.executescript(";".join(["BEGIN", *SCHEMA, "COMMIT"]))
        elif found < FORMAT:
            _upgrade(store, path, found)
    except BaseException:
        db.close()
        raise
    return store


def is_damage(error: Exception) -> bool:
    """As against a disk that is full, failing or read-only."""
    if isinstance(error, sqlite3.DatabaseError):
        return not re.search("disk is full|I/O|open|readonly", str(error))
    return not isinstance(error, OSError)


def _upgrade(store: Store, path: str, found: int) -> None:
    """One transaction, so that a kill at any moment leaves the old store or the new one."""
    from tui_bench.agent.store.migration import MIGRATIONS

    db = store.db
    try:
        (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))
        _back_up(db, f"{path}.format-{found}")
        db.execute("BEGIN")
        MIGRATIONS[found](store)
        store.commit(durable=True)
    except (sqlite3.Error, OSError) as error:
        if is_damage(error):
            raise
        room = 3 * os.path.getsize(path) / 1e6
        raise HostError(
            f"the store {path} could not be upgraded from format {found} to {FORMAT}: {error}. It is whole, "
            f"and running jobs go on. Make sure of {max(room, 1):,.0f} MB of room there, and try again."
        ) from error
    with contextlib.suppress(sqlite3.Error):  # The log is as large as the store now.
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _back_up(db: sqlite3.Connection, path: str) -> None:
    """A backup that has its name is whole."""
    draft = f"{path}.partial"
    try:
        with open(draft, "wb"), contextlib.closing(sqlite3.connect(draft)) as copy:
            copy.execute("PRAGMA locking_mode = EXCLUSIVE")
            copy.execute("PRAGMA journal_mode = OFF")
            db.backup(copy)
        sync(draft)
        os.replace(draft, path)
        sync(os.path.dirname(path))
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
