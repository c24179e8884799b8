"""Vendors' commands that replay what they are given."""

import os
import shlex
from pathlib import Path


class Tools:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.env = {"PATH": f"{folder}:{os.environ.get('PATH', os.defpath)}"}

    def replay(self, name, answers):
        """`answers` maps a part of the arguments ("" for any) to stdout. Other arguments are refused."""
        cases = "".join(
            f"*{shlex.quote(part)}*) printf %s {shlex.quote(text)} ;;\n" for part, text in answers.items()
        )
        self.script(name, f'case "$*" in\n{cases}*) echo "unknown option" >&2; exit 2 ;;\nesac')

    def script(self, name, body):
        draft = self.folder / ".draft"
        draft.write_text(f"#!/bin/sh\n{body}\n")
        draft.chmod(0o755)
        draft.replace(self.folder / name)
