"""What a result depends on, and a sentence for the first part of it that has changed."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from tui_bench.agent.resume.stamps import Stamp, digest_text
from tui_bench.core.outcome import Fingerprint, Success
from tui_bench.core.plan import Job
from tui_bench.core.protocol import to_json

# On another host, `here` is named after the content of its files, so a change in them changes the command.
HERE_PREFIX = "here-"
_A_COPY = re.compile(f"/{HERE_PREFIX}[0-9a-f]{{16}}")


def fingerprint_of(
    job: Job, files: Mapping[str, str], upstream: Mapping[str, str], inputs: Mapping[str, Stamp]
) -> Fingerprint:
    parts: Fingerprint = {"command": digest_text(job.command), "cwd": job.cwd}
    if job.env:
        parts["env"] = {name: digest_text(value) for name, value in job.env.items()}
    if job.rerun_on:
        parts["rerun_on"] = digest_text("\0".join(job.rerun_on))
    if job.gpus or job.service:
        parts["gpus"] = job.wanted_gpus()
    if job.service:
        parts["service"] = digest_text(to_json([job.service.get(key) for key in ("run", "cwd", "env")]))
    if files:
        parts["files"] = files
    if inputs:
        parts["inputs"] = {name: found[0] for name, found in inputs.items()}
    if upstream:
        parts["upstream"] = upstream
    return parts


def describe_change(job: Job, last: Success, new: Fingerprint) -> str:
    old = last["fingerprint"]
    if old.get("files") == new.get("files"):
        was = _copies_in(last.get("command", ""), old["cwd"], *old.get("inputs", ()))
        if was and _copies_in(job.command, job.cwd, *job.inputs) - was:
            return "one of its `files` changed"
        if old["cwd"] != new["cwd"]:
            return f"its folder was {old['cwd']}"
        if old["command"] != new["command"]:
            return "the command changed" + _changed_words(last.get("command", ""), job.command)
    if old.get("gpus", 0) != new.get("gpus", 0):
        return f"its gpus changed: {old.get('gpus', 0)} became {new.get('gpus', 0)}"
    if old.get("service") != new.get("service"):
        return "its service changed"
    if old.get("rerun_on") != new.get("rerun_on"):
        return "its rerun_on text changed"
    for part, sentence in (
        ("files", "the profile's file {} changed"),
        ("env", "the variable {} changed"),
        ("inputs", "the input {} changed"),
        ("upstream", "{}, from a job it needs, changed"),
    ):
        before, now = old.get(part, {}), new.get(part, {})
        for name in (*now, *before):
            if before.get(name) != now.get(name):
                inside = part == "upstream" and name.startswith(job.cwd + "/")
                return sentence.format(os.path.relpath(name, job.cwd) if inside else name)
    return "what it depends on changed"


def _copies_in(*texts: str) -> set[str]:
    return set(_A_COPY.findall(" ".join(texts)))


def _changed_words(old: str, new: str) -> str:
    before, now = old.split(), new.split()
    if not before or before == now:
        return ""
    start = _shared_length(before, now)
    end = _shared_length(before[start:][::-1], now[start:][::-1])
    is_value = not any(word.startswith("-") for word in before[start : start + 1] + now[start : start + 1])
    if start and is_value and before[start - 1].startswith("-"):
        start -= 1  # A value means little without its flag.
    removed, added = (_shorten(" ".join(words[start : len(words) - end])) for words in (before, now))
    if removed and added:
        return f": '{removed}' became '{added}'"
    return f": '{added}' is new" if added else f": '{removed}' is gone"


def _shared_length(one: list[str], other: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other)) if a != b), min(len(one), len(other)))


def _shorten(text: str) -> str:
    return text if len(text) <= 48 else f"{text[:22]}...{text[-23:]}"
