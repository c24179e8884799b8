"""Stands in for the tool named by its first argument: notes the call, and prints what the real one did.

$CALLS is the record and $SAMPLES the folder of recordings. A call that holds $FAIL_ON exits 7. A question
about the tool itself, such as --help, is not noted, and gets $ANSWER.
"""

import json
import os
import sys

tool, *args = sys.argv[1:]
line = " ".join([tool, *args])


def sample(name):
    with open(f"{os.environ['SAMPLES']}/{name}") as file:
        return file.read()


if {"--help", "--version", "--list-devices"} & set(args) or args[0] == "-c":
    print(os.environ.get("ANSWER", ""))
    sys.exit()
if tool == "nvidia-smi":
    sys.exit("dmon" not in args)
with open(os.environ["CALLS"], "a") as calls:
    print(json.dumps({"words": [tool, *args], "env": dict(os.environ)}), file=calls)
if os.environ.get("FAIL_ON", "\0") in line:
    print("[")
    sys.exit(7)

for arg in args:
    if arg.startswith(("--output-mlir=", "--output-config=", "-o=")):
        with open(arg.partition("=")[2], "w") as output:
            output.write("{}")
if tool == "iree-benchmark-module":
    print(sample(f"iree/iree_{'decode' if 'decode_bs4' in line else 'prefill'}_10rep_ms.stdout.txt"))
elif tool == "llama-bench":
    print(sample("llama-cpp/bench.json"))
elif "--hellaswag" in args:
    print("399\t75.18796992%\t[70.7254%, 79.1700%]\n400\t75.25000000%\t[70.7943%, 79.2253%]\n")
elif "--winogrande" in args:
    print("6\t66.6667\t -4.197225  -3.931130  2  2\n7\t71.4286\t -4.197225  -3.931130  2  2\n")
elif tool == "llama-perplexity":
    print("Final estimate: PPL = 8.5826 +/- 1.34327", file=sys.stderr)
elif "measure_ttft" in line:
    print('{"ttft_ms": 41.5, "tpot_ms": 9.5}')
elif "pytest" in args:
    print("===== 3 passed in 0.01s =====")
elif "run_ops" in line:
    print("operator | runtime_ms\n---------+-----------\ncopy     | 0.5")
