"""Other processes really take the pids of a killed agent, keeper and job, in a private namespace."""

import subprocess

import pytest

from tests.support.bench import TUI_BENCH

SCRIPT = """
    parent() { read -r _ _ _ pid _ < /proc/$1/stat; echo $pid; }
    "$0" --profile p --detach
    until [ -s pid ]; do sleep 0.02; done
    job=$(< pid); keeper=$(parent $job); agent=$(parent $keeper)
    kill -STOP -1; kill -KILL -1
    for pid in $agent $keeper $job; do
        while [ -e /proc/$pid ]; do sleep 0.02; done
        echo $((pid - 1)) > /proc/sys/kernel/ns_last_pid
        setsid sleep 300 &
        [ $! = $pid ]
    done
    touch go
    "$0" $1
    "$0" --profile p
    for pid in $agent $keeper $job; do cut -d ' ' -f 2,3 /proc/$pid/stat; done > strangers
"""


@pytest.mark.parametrize("first", ["status", "cancel --all"])
def test_a_restart_works_and_leaves_them_alone(local, first):
    namespace = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if subprocess.run([*namespace, "sh", "-c", "echo 9 > /proc/sys/kernel/ns_last_pid"]).returncode:
        pytest.skip("a pid namespace cannot be made here")
    # The job lasts a few clock ticks, as no pid comes round again within the tick of its birth.
    local.profile("steps.job = { run = 'sleep 0.1; echo $$ > pid; [ -e go ] || sleep 300', stdout = 'out' }")
    subprocess.run(
        [*namespace, "bash", "-ec", SCRIPT, TUI_BENCH, first], cwd=local.work, env=local.env, check=True
    )
    assert local.lines("strangers") == ["(sleep) S"] * 3
    assert local.states() == {"job": "kept"}
