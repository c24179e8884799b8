"""Requests that a client makes while it plans. None changes anything."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Mapping, Sequence

from tui_bench.agent import start
from tui_bench.agent.records import result_key
from tui_bench.agent.server.call import Call, handles
from tui_bench.agent.system import host_facts
from tui_bench.agent.system.shell import find_executable
from tui_bench.core import replies, requests
from tui_bench.core.errors import UserError
from tui_bench.core.plan import Options, Plan, PlanHeader, read_jobs
from tui_bench.core.protocol import to_json


@handles(requests.glob)
def glob(call: Call[replies.Paths], pattern: str, cwd: str) -> None:
    call.reply_from_thread(lambda: {"paths": host_facts.find_paths(pattern, cwd)})


@handles(requests.which)
def which(call: Call[replies.Text], name: str, cwd: str, search_path: str) -> None:
    call.reply_from_thread(lambda: {"text": find_executable(name, cwd, search_path)})


@handles(requests.probe)
def probe(call: Call[replies.Probed], command: str, cwd: str, env: Mapping[str, str]) -> None:
    def work() -> replies.Probed:
        code, stdout, stderr = host_facts.probe(command, cwd, env)
        return {"code": code, "stdout": stdout, "stderr": stderr}

    call.reply_from_thread(work)


@handles(requests.unmet)
def unmet(
    call: Call[replies.Problems], requirements: Sequence[tuple[str, str, str, Mapping[str, str]]]
) -> None:
    call.reply_from_thread(lambda: {"problems": [host_facts.unmet(*each) for each in requirements]})


@handles(requests.dry_run)
def dry_run(call: Call[replies.Empty], plan: PlanHeader, options: Options) -> None:
    agent, header, specs = call.agent, Plan.of(plan), call.body.decode().split("\n")[:-1]
    file = tempfile.TemporaryFile("w", encoding="utf-8", dir=agent.folder.path)  # noqa: SIM115
    file.write(f"{to_json([plan, options])}\n")
    for spec, job in zip(specs, read_jobs(specs)):
        file.write(f"{spec}\n{to_json(agent.store.results.last_success(result_key(header, job)))}\n")
    file.seek(0)

    def work() -> bytes:
        with file:
            command = start.command("dry-run", agent.engine.reviews.host, agent.folder.logs)
            done = subprocess.run(command, stdin=file, stdout=subprocess.PIPE)
        if done.returncode:
            raise UserError(f"the dry run ended with {done.returncode}; see {agent.folder.agent_log}")
        return done.stdout

    call.in_thread(work, lambda rows: call.reply_now({}, rows))
