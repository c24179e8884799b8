"""The agent's source, as a copy that no upgrade or edit can change under a running agent."""

import hashlib
import importlib.util
import os
from functools import partial

import tui_bench
from tui_bench.agent.unpack import fill_once, write_files

START_SCRIPT = "tui_bench/agent/start.py"


def agent_files() -> dict[str, bytes]:
    root = os.path.dirname(os.path.dirname(tui_bench.__file__))
    paths = [tui_bench.__file__]
    for package in ("agent", "core"):
        for folder, _, names in os.walk(os.path.join(root, "tui_bench", package)):
            paths += (os.path.join(folder, name) for name in names if name.endswith(".py"))
    sources = {path[len(root) + 1 :]: path for path in sorted(paths)}
    pynvml = importlib.util.find_spec("pynvml")
    if pynvml and pynvml.origin:
        sources["pynvml.py"] = pynvml.origin
    files = {}
    for name, path in sources.items():
        with open(path, "rb") as file:
            files[name] = file.read()
    return files


def digest_of(files: dict[str, bytes]) -> str:
    content = hashlib.sha256()
    for name, data in files.items():
        content.update(b"%s %d\n%s" % (name.encode(), len(data), data))
    return content.hexdigest()[:16]


def install(folder: str) -> str:
    """Put the copy under `folder`, unless it is there. Returns its start script."""
    files = agent_files()
    target = os.path.join(folder, digest_of(files))
    fill_once(target, partial(write_files, files))
    return os.path.join(target, START_SCRIPT)
