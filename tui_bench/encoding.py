"""The text of a file that a person saved, in an editor, a spreadsheet or PowerShell."""


def saved_text(data: bytes) -> str | None:
    """UTF-16 if it has a byte order mark, else UTF-8, else Windows-1252. None if it is none of them."""
    if data.isascii():  # As most are, which spares every run 15 ms of importing.
        return data.decode()
    from charset_normalizer import from_bytes

    # With nothing sampled, the first encoding that fits wins. Scoring samples misreads valid UTF-8 that is
    # short or full of symbols.
    best = from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    return None if best is None else str(best)
