"""Writes an export to a file."""

import os
from pathlib import Path

from tui_bench.core.errors import UserError


def write_whole(path: Path, text: str, advice: str) -> None:
    """An earlier file stays until the new one is complete."""
    target = path.resolve()
    in_place = target.exists() and not target.is_file()  # Such as /dev/stdout.
    draft = path if in_place else target.with_name(f".tui-bench-{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(text.encode(errors="surrogateescape"))
        if not in_place:
            draft.replace(target)
    except OSError as error:
        if not in_place and draft.exists():
            draft.unlink()
        raise UserError(f"cannot write {path}: {error.strerror}. {advice}") from error
