"""Receives the agent's copy on a new host. It is sent as `python -c`, so it imports nothing of ours."""

import json
import os
import shutil
import sys
import zlib


def unpack(target: str) -> None:
    draft = f"{target}.{os.urandom(4).hex()}"
    os.makedirs(draft, 0o700)
    try:
        print("\n@tui-bench send", flush=True)
        packed = sys.stdin.buffer.read(int(sys.stdin.buffer.readline()))
        for name, text in json.loads(zlib.decompress(packed)).items():
            path = os.path.join(draft, name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(text.encode())
        os.rename(draft, target)
    except OSError:
        if not os.path.isdir(target):  # Otherwise another client was quicker.
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


if __name__ == "__main__":
    _state_home, _target = sys.argv[1:]
    try:
        os.makedirs(_state_home, 0o700, exist_ok=True)
        unpack(_target)
    except OSError as _error:
        print(f"\n@tui-bench unwritable {_state_home}: {_error.strerror}")
        sys.exit(1)
