"""Writes a toy attention model, as MLIR, and its raw input files. Standard library only.

Like an exported LLM, the module has the functions prefill_bs4 and decode_bs4. Each one's
--input flags for iree-benchmark-module are printed.
"""

from __future__ import annotations

import argparse
import array
import math
import random
from collections.abc import Iterable
from pathlib import Path

BATCH = 4
VOCABULARY = 256


def indexing(loops: str, *operands: str) -> str:
    """A linalg.generic's attributes, from einsum-like letters. The last operand is the result."""
    maps = (f"affine_map<({', '.join(loops)}) -> ({', '.join(operand)})>" for operand in operands)
    kinds = ('"parallel"' if loop in operands[-1] else '"reduction"' for loop in loops)
    return f"{{indexing_maps = [{', '.join(maps)}], iterator_types = [{', '.join(kinds)}]}}"


def attention(name: str, queries: int, length: int, width: int) -> str:
    """softmax(embed(tokens) · cacheᵀ / √width, masked by the sequences' lengths) · cache"""
    tokens, lengths = f"tensor<{BATCH}x{queries}xi64>", f"tensor<{BATCH}xi64>"
    states = f"tensor<{BATCH}x{queries}x{width}xf32>"
    cache = f"tensor<{BATCH}x{length}x{width}xf32>"
    scores = f"tensor<{BATCH}x{queries}x{length}xf32>"
    return f"""
  func.func @{name}(%tokens: {tokens}, %lens: {lengths}, %cache: {cache}) -> {states} {{
    %zero = arith.constant 0.0 : f32
    %low = arith.constant -1.0e+04 : f32
    %step = arith.constant {1 / (VOCABULARY + width):.6e} : f32
    %scale = arith.constant {1 / math.sqrt(width):.6e} : f32
    %ex = tensor.empty() : {states}
    %es = tensor.empty() : {scores}
    %q = linalg.generic {indexing("bik", "bi", "bik")}
        ins(%tokens : {tokens}) outs(%ex : {states}) {{
    ^bb0(%t: i64, %o: f32):
      %k = linalg.index 2 : index
      %ki = arith.index_cast %k : index to i64
      %n = arith.addi %t, %ki : i64
      %f = arith.sitofp %n : i64 to f32
      %e = arith.mulf %f, %step : f32
      linalg.yield %e : f32
    }} -> {states}
    %zs = linalg.fill ins(%zero : f32) outs(%es : {scores}) -> {scores}
    %qk = linalg.generic {indexing("bijk", "bik", "bjk", "bij")}
        ins(%q, %cache : {states}, {cache}) outs(%zs : {scores}) {{
    ^bb0(%a: f32, %c: f32, %o: f32):
      %m = arith.mulf %a, %c : f32
      %r = arith.addf %o, %m : f32
      linalg.yield %r : f32
    }} -> {scores}
    %masked = linalg.generic {indexing("bij", "bij", "b", "bij")}
        ins(%qk, %lens : {scores}, {lengths}) outs(%es : {scores}) {{
    ^bb0(%a: f32, %len: i64, %o: f32):
      %j = linalg.index 2 : index
      %ji = arith.index_cast %j : index to i64
      %keep = arith.cmpi slt, %ji, %len : i64
      %m = arith.mulf %a, %scale : f32
      %r = arith.select %keep, %m, %low : f32
      linalg.yield %r : f32
    }} -> {scores}
    %p = linalg.softmax dimension(2) ins(%masked : {scores}) outs(%es : {scores}) -> {scores}
    %zx = linalg.fill ins(%zero : f32) outs(%ex : {states}) -> {states}
    %out = linalg.batch_matmul ins(%p, %cache : {scores}, {cache}) outs(%zx : {states}) -> {states}
    return %out : {states}
  }}"""


def write_input(path: Path, shape: str, values: Iterable[float]) -> str:
    """Writes a tensor's raw bytes, and gives the flag that reads them."""
    path.write_bytes(array.array("q" if shape.endswith("i64") else "f", values).tobytes())
    return f"--input={shape}=@{path}"


def write_model(folder: Path, length: int, width: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    seeded = random.Random(0)
    lengths = write_input(folder / "seq_lens.bin", f"{BATCH}xi64", [length] * BATCH)
    noise = (seeded.uniform(-1, 1) for _ in range(BATCH * length * width))
    cache = write_input(folder / "cache.bin", f"{BATCH}x{length}x{width}xf32", noise)
    functions = ""
    for phase, queries in (("prefill", length), ("decode", 1)):
        name = f"{phase}_bs{BATCH}"
        functions += attention(name, queries, length, width)
        ids = (seeded.randrange(VOCABULARY) for _ in range(BATCH * queries))
        tokens = write_input(folder / f"{phase}_tokens.bin", f"{BATCH}x{queries}xi64", ids)
        print(f"--function={name}", tokens, lengths, cache)
    (folder / "model.mlir").write_text(f"module @module {{{functions}\n}}\n")


def size(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seq-len", type=size, default=128)
    parser.add_argument("--head-dim", type=size, default=64)
    parser.add_argument("--out", type=Path, default=Path(), help="the folder to write to")
    args = parser.parse_args()
    try:
        write_model(args.out, args.seq_len, args.head_dim)
    except OSError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
