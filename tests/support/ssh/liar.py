"""A login shell behind which the real agent runs, but which changes what the host sends.

`lie.json` in the home has `to`, a key that picks out frames, and either `fields` and a `body` to put in
them, or `raw` bytes (in hex) to send in their place: inside the stream, or with `bare` on the channel.
"""

import json
import os
import shlex
import struct
import subprocess
import sys
from pathlib import Path


def tell(account, **lie):
    """From the next login on."""
    shell = account.home / "liar"
    shell.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", __file__])} "$@"\n')
    shell.chmod(0o755)
    account.shell = shell
    (account.home / "lie.json").write_text(json.dumps(lie))


def _frame(head, body):
    return struct.pack("!II", len(head), len(body)) + head + body


def _changed(stream, data, lie):
    """The tests' replies are small, so each comes in one frame of the channel."""
    if f'"{lie["to"]}":'.encode() not in data:
        return _frame(stream, data)
    if "raw" in lie:
        return bytes.fromhex(lie["raw"]) if lie.get("bare") else _frame(stream, bytes.fromhex(lie["raw"]))
    if stream == b"0":
        return _frame(stream, json.dumps({**json.loads(data), **lie["fields"]}).encode())
    end = 8 + struct.unpack_from("!I", data)[0]
    head = json.dumps({**json.loads(data[8:end]), **lie.get("fields", {})}).encode()
    return _frame(stream, _frame(head, lie["body"].encode() if "body" in lie else data[end:]))


def _main():
    lie = json.loads(Path("lie.json").read_text())
    env = {**os.environ, "SHELL": "/bin/bash"}
    source = subprocess.Popen(["bash", *sys.argv[1:]], env=env, stdout=subprocess.PIPE).stdout
    for line in source:
        os.write(1, line)
        if line == b"@tui-bench ready\n":
            break
    while lengths := source.read(8):
        stream, data = map(source.read, struct.unpack("!II", lengths))
        os.write(1, _changed(stream, data, lie))


if __name__ == "__main__":
    _main()
