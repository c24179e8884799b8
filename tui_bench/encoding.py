"""The text of a file that a person saved, in an editor, a spreadsheet or PowerShell."""

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def saved_text(data: bytes) -> str | None:
    """None if it is not UTF-8, UTF-16 or Windows-1252."""
    best = from_bytes(data, cp_isolation=_ENCODINGS).best()
    return None if best is None else str(best)
