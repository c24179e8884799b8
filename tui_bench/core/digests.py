"""Short names for content."""

from __future__ import annotations

import hashlib

# A copy of a profile's `files` on another host is in a folder of this name, followed by their digest.
SHIPPED_PREFIX = "here-"


def digest_text(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]
