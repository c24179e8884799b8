"""Measures one of Python's own compressors. Standard library only.

    measure_codec.py corpus OUT                            a megabyte of Python's own source, to work on
    measure_codec.py compress CODEC LEVEL IN OUT JSON      the ratio and the speed
    measure_codec.py decompress CODEC IN ORIGINAL JSON     the speed, once the round trip is verified

Results go to the file JSON, in the form that `parse = "json"` takes as it is.
"""

from __future__ import annotations

import argparse
import importlib
import json
import statistics
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CORPUS_BYTES = 1_000_000
LEVEL_KEYWORDS = {"zlib": "level", "bz2": "compresslevel", "lzma": "preset"}
# Each measurement gets this long, within these numbers of samples.
SECONDS, FEWEST_SAMPLES, MOST_SAMPLES = 0.3, 3, 30


def speed(name: str, size: int, work: Callable[[], bytes]) -> tuple[bytes, dict[str, Any]]:
    """What `work` returns, and its rate over `size` bytes of plain data."""
    samples: list[float] = []
    deadline = time.perf_counter() + SECONDS
    while len(samples) < FEWEST_SAMPLES or (len(samples) < MOST_SAMPLES and time.perf_counter() < deadline):
        start = time.perf_counter()
        result = work()
        samples.append(size / 1e6 / (time.perf_counter() - start))
    return result, {
        "name": name,
        "value": statistics.mean(samples),
        "stddev": statistics.stdev(samples),
        "unit": "MB/s",
        "better": "higher",
        "samples": samples,
    }


def report(path: Path, *metrics: dict[str, Any]) -> None:
    path.write_text(json.dumps({"metrics": metrics}))
    print(", ".join(f"{each['name']} {each['value']:.1f} {each['unit']}" for each in metrics))


def corpus(args: argparse.Namespace) -> None:
    library = Path(sysconfig.get_path("stdlib"))
    text = b"".join(path.read_bytes() for path in sorted(library.glob("*.py")))[:CORPUS_BYTES]
    if not text:
        raise SystemExit(f"{library} holds no .py files to use as a corpus")
    args.out.write_bytes(text)
    print(f"{len(text):,} bytes of Python's own source")


def compress(args: argparse.Namespace) -> None:
    codec, data = importlib.import_module(args.codec), args.source.read_bytes()
    options = {LEVEL_KEYWORDS[args.codec]: args.level}
    packed, rate = speed("compress", len(data), lambda: codec.compress(data, **options))
    args.out.write_bytes(packed)
    ratio = {"name": "ratio", "value": len(data) / len(packed), "unit": "x", "better": "higher"}
    size = {"name": "size", "value": len(packed) / 1e3, "unit": "kB", "better": "lower"}
    report(args.json, size, ratio, rate)


def decompress(args: argparse.Namespace) -> None:
    codec = importlib.import_module(args.codec)
    packed, data = args.source.read_bytes(), args.original.read_bytes()
    unpacked, rate = speed("decompress", len(data), lambda: codec.decompress(packed))
    if unpacked != data:
        raise SystemExit(f"{args.source} does not decompress to {args.original}")
    report(args.json, rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    for action, paths in (
        (corpus, ["out"]),
        (compress, ["source", "out", "json"]),
        (decompress, ["source", "original", "json"]),
    ):
        command = commands.add_parser(action.__name__)
        command.set_defaults(action=action)
        if action is not corpus:
            command.add_argument("codec", choices=LEVEL_KEYWORDS)
        if action is compress:
            command.add_argument("level", type=int, choices=range(1, 10))
        for path in paths:
            command.add_argument(path, type=Path)
    args = parser.parse_args()
    try:
        args.action(args)
    except OSError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
