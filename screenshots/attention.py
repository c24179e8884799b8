"""Times attention with NumPy, and has the stand-in GPU show a load that grows with the problem."""

import argparse
import math
import os
import sys
import time

import numpy

from tests.support.gpus.nvidia import CARD, Nvidia

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dtype")
for name in ("--dim", "--seq", "--steps"):
    parser.add_argument(name, type=int)
options = parser.parse_args()

cards = Nvidia(os.environ["STAND_IN"])
card = next(
    index for index in range(8) if os.environ["CUDA_VISIBLE_DEVICES"] in (str(index), cards.uuid(index))
)
shape = (3, options.seq, options.dim)
queries, keys, values = numpy.random.default_rng(0).random(shape).astype(options.dtype)
mib = 6000 + options.seq * queries.itemsize * (3.6 + options.dim / 100)

print(f"\x1b[1mattention\x1b[0m seq={options.seq} dim={options.dim} dtype={options.dtype}")
print(f"\x1b[36minfo\x1b[0m  NumPy {numpy.__version__}, stand-in GPU {card}")
best = math.inf
for step in range(1, options.steps + 1):
    held = mib * min(1, 0.25 + step / 12)
    if held > CARD["total_mib"] - 2000:
        sys.exit(f"\x1b[31merror\x1b[0m CUDA out of memory. Tried to allocate {mib / 8 / 1024:.2f} GiB")
    load = min(99, 45 + options.seq / 40) * (0.86 + 0.14 * math.sin(step * 1.3 + card))
    cards.hold(card, os.getpid(), held)
    cards.set(card, util_pct=round(load), power_w=round(90 + 5.5 * load), temp_c=round(36 + load / 3))
    began = time.process_time()
    scores = numpy.exp(queries @ keys.T / options.dim)
    output = scores / scores.sum(axis=1, keepdims=True) @ values
    best = min(best, took := time.process_time() - began)
    count = f"[{step:2}/{options.steps}]"
    print(f"{count} \x1b[32mok\x1b[0m {took * 1000:7.2f} ms  mean {output.mean():.5f}", flush=True)
    time.sleep(0.15 + options.seq / 6000)
cards.set(card, **{key: CARD[key] for key in ("util_pct", "power_w", "temp_c")})
print(f"throughput {options.seq / best:.0f} tok/s\nlatency    {best * 1000:.3f} ms")
