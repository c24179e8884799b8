"""Compares files and folders by content, with their size and times as a shortcut."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Iterator

from tui_bench.agent.records import Stamp
from tui_bench.core.digests import digest_text

BOOKKEEPING = ".tui-bench"
LARGE_BYTES = 1 << 30
_QUICK_BYTES = 1 << 16

# Many jobs read one model. Only big files go in, as a small one can change twice within a clock tick.
_hashed: dict[tuple[str, str], str] = {}


class TooSlowError(Exception):
    """A quick look was asked for, and this takes real work."""


def digest_link(target: str) -> str:
    return digest_text(f"link to {target}")


def stamp(
    path: str, known: Stamp | None = None, *, follow: bool = False, quick: bool = False
) -> Stamp | None:
    """The stamp of what is at `path`, read through a link. With `follow`, so are a folder's files."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    if stat.S_ISDIR(found.st_mode):
        if quick:
            raise TooSlowError
        return _stamp_folder(path, known, follow)
    shortcut = shortcut_of(found)
    if known and known[1] == shortcut:
        return known
    if quick and _QUICK_BYTES < found.st_size <= LARGE_BYTES:
        raise TooSlowError
    return [_digest_file(path, found), shortcut]


def may_differ(path: str, known: Stamp | None) -> bool:
    """True also when it would take real work to tell."""
    try:
        return stamp(path, known, quick=True) != known
    except TooSlowError:
        return True


def shortcut_of(found: os.stat_result) -> str:
    # The change time catches edits that put the old modification time back, as `cp -p` does.
    return f"{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}"


def _digest_file(path: str, found: os.stat_result) -> str:
    by_size_and_time = f"{found.st_size}:{found.st_mtime_ns}"
    try:
        if stat.S_ISLNK(found.st_mode):
            return digest_link(os.readlink(path))
        if not stat.S_ISREG(found.st_mode):
            return "special"
        if found.st_size > LARGE_BYTES:
            return by_size_and_time
        if found.st_size <= _QUICK_BYTES:
            return _hash_file(path)
        key = (path, shortcut_of(found))
        if key not in _hashed:
            if len(_hashed) >= 1000:
                _hashed.clear()
            _hashed[key] = _hash_file(path)
        return _hashed[key]
    except OSError:
        return by_size_and_time


def _hash_file(path: str) -> str:
    content = hashlib.sha256()
    file = os.open(path, os.O_RDONLY)
    try:
        while block := os.read(file, _QUICK_BYTES):
            content.update(block)
    finally:
        os.close(file)
    return content.hexdigest()[:32]


def _stamp_folder(path: str, known: Stamp | None, follow: bool) -> Stamp:
    files = sorted(walk(path, follow), key=lambda item: item[0])
    shortcut = digest_text(repr([(name, shortcut_of(found)) for name, found in files]))
    if known and known[1] == shortcut:
        return known
    contents = [(os.path.relpath(name, path), _digest_file(name, found)) for name, found in files]
    return [digest_text(repr(contents)), shortcut]


def walk(folder: str, follow: bool = False) -> Iterator[tuple[str, os.stat_result]]:
    """Every file below a folder. A link is one too, unless links are followed."""
    entered = set()
    for parent, folders, files in os.walk(folder, followlinks=follow):
        if follow and os.path.realpath(parent) in entered:
            folders.clear()
            continue
        entered.add(os.path.realpath(parent) if follow else "")
        folders[:] = sorted(name for name in folders if name != BOOKKEEPING)
        links = [] if follow else [name for name in folders if os.path.islink(os.path.join(parent, name))]
        for name in files + links:
            path = os.path.join(parent, name)
            try:
                yield path, os.stat(path, follow_symlinks=follow)
            except OSError:
                continue  # It went away, or is a dangling link.
