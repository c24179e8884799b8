"""Writes the cases that the TFA flash-attention kernel is compiled for, as a C++ header and as JSON.

    tfa_cases.py --cases 128,128,1024,128,256 --cases 128,512,2048,128 --qk-preload 6 --causal-mask

Standard library only. It can stand in for the kernel's scripts/generate_cases.py.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

CUBE_S1 = 128
DEFAULT_TILE_S1 = 256
DEFAULT_CASES = [f"128,{s0},{s1},128" for s0 in (128, 512) for s1 in (1024, 2048, 8192)]
SIZES = ("HEAD_SIZE", "S0", "S1", "CUBE_S0", "TILE_S1")
FORM = "HEAD_SIZE,S0,S1,CUBE_S0[,TILE_S1]"
LARGEST_INT = 2**31 - 1
SWITCHES = {"true": True, "1": True, "false": False, "0": False}
# The order of the macro's arguments and of the struct's members, which is not the JSON's.
INT_MEMBERS = ("s0", "head_size", "s1", "cube_s0", "cube_s1", "tile_s1", "qk_preload")


class Case(NamedTuple):
    head_size: int
    s0: int
    s1: int
    cube_s0: int
    cube_s1: int
    tile_s1: int
    qk_preload: int
    causal_mask: int

    @property
    def name(self) -> str:
        return f"case_float_H_{self.head_size}_S0_{self.s0}_S1_{self.s1}"

    @property
    def arguments(self) -> str:
        numbers = [str(getattr(self, member)) for member in INT_MEMBERS]
        return ", ".join([*numbers, "true" if self.causal_mask else "false"])


def size(name: str, written: str) -> int:
    with contextlib.suppress(ValueError):
        if 1 <= int(written) <= LARGEST_INT:
            return int(written)
    raise ValueError(f"{name} must be a whole number from 1 to {LARGEST_INT}, not '{written}'")


def switch(written: str) -> bool:
    if written.lower() not in SWITCHES:
        raise argparse.ArgumentTypeError(f"'{written}' is none of true, false, 1 and 0")
    return SWITCHES[written.lower()]


def read_case(entry: str, qk_preload: int, causal_mask: bool) -> Case:
    words = [word.strip() for word in entry.split(",") if word.strip()]
    if len(words) not in (4, 5):
        raise ValueError(f"it needs 4 or 5 values, as in {FORM}")
    head_size, s0, s1, cube_s0, tile_s1 = map(size, SIZES, [*words, str(DEFAULT_TILE_S1)])
    for name, value, divisor_name, divisor in (
        ("S1", s1, "CUBE_S1", CUBE_S1),
        ("TILE_S1", tile_s1, "CUBE_S1", CUBE_S1),
        ("S1", s1, "TILE_S1", tile_s1),
    ):
        if value % divisor:
            raise ValueError(f"{name} must be divisible by {divisor_name} ({divisor}), and {value} is not")
    if s0 % cube_s0:  # The cube must tile S0, or else it takes all of it.
        cube_s0 = s0
    return Case(head_size, s0, s1, cube_s0, CUBE_S1, tile_s1, qk_preload, int(causal_mask))


def read_cases(entries: Sequence[str], qk_preload: int, causal_mask: bool) -> list[Case]:
    cases: list[Case] = []
    entry_named: dict[str, str] = {}
    for entry in entries:
        try:
            case = read_case(entry, qk_preload, causal_mask)
        except ValueError as error:
            raise ValueError(f"--cases '{entry}': {error}") from None
        if case.name in entry_named:
            raise ValueError(
                f"--cases '{entry_named[case.name]}' and '{entry}' collide: both are named {case.name}. "
                "Names leave out the tiling, so generate these in separate runs"
            )
        entry_named[case.name] = entry
        cases.append(case)
    return cases


def header(cases: Sequence[Case]) -> str:
    macro = ["#define TFA_FOR_EACH_CASE(MACRO)", *(f"    MACRO({case.arguments})" for case in cases)]
    lines = [
        "#pragma once",
        "// Written by tfa_cases.py, which overwrites any edit.",
        "// clang-format off",
        "#include <cstddef>",
        "",
        " \\\n".join(macro),
        "",
        "struct GeneratedTfaCase {",
        *(f"    int {member};" for member in INT_MEMBERS),
        "    bool causal_mask;",
        "    const char *name;",
        "};",
        "",
        "static constexpr GeneratedTfaCase kGeneratedTfaCases[] = {",
        ",\n".join(f'    {{{case.arguments}, "{case.name}"}}' for case in cases),
        "};",
        "static constexpr std::size_t kGeneratedTfaCasesCount = "
        "sizeof(kGeneratedTfaCases) / sizeof(kGeneratedTfaCases[0]);",
        "// clang-format on",
    ]
    return "\n".join(lines) + "\n"


def write_together(texts: Mapping[Path, str]) -> None:
    """No file is replaced until all are written, so the header and the JSON cannot disagree."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in texts}
    try:
        for path, draft in drafts.items():
            if path.is_dir():
                raise ValueError(f"{path} is a folder; name a file")
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(texts[path])
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()


def main() -> None:
    build = Path(__file__).resolve().parent.parent / "build"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--cases", action="append", help=f"{FORM}, once for each case; TILE_S1 is 256 if left out")
    add("--qk-preload", default="4", help="the cube pipeline's preload depth (%(default)s)")
    add("--causal-mask", nargs="?", type=switch, const=True, default=False, help="bare, or true/false/1/0")
    add("--output-header", type=Path, default=build / "generated_cases.h", help="%(default)s")
    add("--output-json", type=Path, default=build / "generated_cases.json", help="%(default)s")
    args = parser.parse_args()
    try:
        cases = read_cases(
            args.cases or DEFAULT_CASES, size("--qk-preload", args.qk_preload), args.causal_mask
        )
        listing = json.dumps([{"name": case.name, **case._asdict()} for case in cases], indent=2)
        texts = {args.output_header.resolve(): header(cases), args.output_json.resolve(): listing}
        if len(texts) == 1:
            raise ValueError("--output-header and --output-json name the same file")
        write_together(texts)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    for case in cases:
        print(f"{case.name}: CUBE_S0={case.cube_s0} TILE_S1={case.tile_s1}", end=" ")
        print(f"QK_PRELOAD={case.qk_preload} CAUSAL_MASK={case.causal_mask}")
    print(f"Wrote {args.output_header} and {args.output_json}")


if __name__ == "__main__":
    main()
