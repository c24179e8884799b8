"""Whatever a host sends is data: it ends in a message, and nothing is written outside the destination."""

import ast
import hashlib
import os
import pickle
import struct
from types import SimpleNamespace

import pytest

from tests.support.parts import ROOT
from tests.support.ssh import liar
from tui_bench.core.digests import digest_text
from tui_bench.core.errors import UserError
from tui_bench.core.protocol import frame
from tui_bench.hosts.copying import CopyItem, FileCopy

HUGE = struct.pack("!II", 2, 1 << 30).hex()
DIGEST = hashlib.sha256(b"x").hexdigest()[:32]


def file(name, size=1, mode=0o644, mtime=0):
    return [name, DIGEST, size, mode, mtime, ""]


def link(name, target):
    return [name, digest_text(f"link to {target}"), 0, 0o777, 0, str(target)]


@pytest.fixture
def host(over_system_ssh):
    """It has run a job whose output is the folder `out`, with one byte in it."""
    bench = over_system_ssh
    bench.plan_flags = []
    bench.profile('steps.s = { run = "mkdir -p out; printf x > out/f", outputs = "out/" }')
    bench.run()
    return bench


def test_a_frame_that_is_too_large_or_no_object_ends_in_a_message(host):
    for lie, words in [
        ({"to": "home", "raw": HUGE, "bare": True}, "over the limit of 1 GiB"),
        ({"to": "home", "raw": b"\xffnot json".hex()}, "its greeting is wrong"),
        ({"to": "home", "fields": {"context": {"env": 1}}}, "its greeting is wrong"),
        ({"to": "protocol", "raw": HUGE}, "over the limit of 1 GiB"),
        ({"to": "runs", "raw": frame(b"[1]").hex()}, "not a JSON object"),
        ({"to": "runs", "raw": frame(b"[" * 5000).hex()}, "not JSON"),
        ({"to": "runs", "raw": frame(pickle.dumps({"runs": []})).hex()}, "not JSON"),
        ({"to": "runs", "fields": {"error": "\x1b]2;title\x07", "fatal": True}}, r"\x1b]2;title"),
    ]:
        liar.tell(host.box, **lie)
        (line,) = host("status", code=255).stderr.splitlines()
        assert words in line


def test_a_reply_of_the_wrong_shape_ends_in_a_message(host):
    for command, lie in [
        ("pull", {"to": "runs", "fields": {"runs": [7]}}),
        ("pull", {"to": "newest", "fields": {"changes": [[1]]}}),
        ("pull", {"to": "paths", "fields": {"paths": [None]}}),
        ("pull", {"to": "found", "fields": {"found": []}}),
        ("gc", {"to": "freed", "fields": {"freed": "all"}}),
        ("doctor", {"to": "logind", "fields": {"state": None}}),
    ]:
        liar.tell(host.box, **lie)
        assert "a reply from box cannot be read" in host(command, code=255).stderr
    assert os.listdir(host.work) == ["p.toml"]


def test_pull_refuses_a_path_that_leads_out(host):
    (host.box.home.parent / "escaped").write_text("x")
    liar.tell(host.box, to="paths", fields={"paths": [f"{host.box.home}/../escaped"]})
    assert "../escaped would be written outside" in host("pull", "--to", "down", code=2).stderr
    assert os.listdir(host.work) == ["p.toml"]


def test_a_carried_output_cannot_reach_the_files_beside_it(host):
    host.host_flags = []
    host.profile("""
        steps.s = { run = "mkdir -p out/up; printf x > out/up/mine", outputs = "out/", on = "box" }
        steps.use = { run = "true", needs = "s" }
    """)
    host.write("mine", "precious")
    for listing, words in [
        ([file("../mine")], "outside"),
        ([link("up", ".."), file("up/mine")], "a link on its way"),
        ([file("up/mine", size="1")], "cannot be read"),
    ]:
        liar.tell(host.box, to="found", fields={"found": [[DIGEST, listing]]})
        job = host.run(code=1)["use"]
        reasons = [job["reason"] for job in host.json("status")["runs"][-1]["jobs"]]
        assert (job["state"], words in "".join(reasons), host.read("mine")) == ("blocked", True, "precious")


def copy_files(root, listing, data=b"x"):
    def exchange(request, body):
        return ({"found": [[DIGEST, listing]]}, b"") if request.op == "files.survey" else ({}, data)

    source = SimpleNamespace(name="box", is_local=False, exchange=exchange)
    FileCopy(source, SimpleNamespace(is_local=True), [CopyItem("/there/out", str(root), "out")]).copy_files()


@pytest.mark.parametrize(
    "listing",
    [
        [file("../../outside/x")],
        [file("/outside/x")],
        [file("a/.tui-bench/receipts/x")],
        [file("nul\0")],
        [file("x", mtime=10**40)],
        [file("x", size=-1)],
        [file("x", size=1 << 60)],
        [file(["x"])],
        [link("", "../outside")],
        [link("a", "../../outside"), file("a/x")],
        [link("a", "../../outside"), file("a/deeper/x")],
        [link("a", ".tui-bench/receipts"), file("a/x")],
    ],
)
def test_no_listing_writes_outside(tmp_path, listing):
    (tmp_path / "outside").mkdir()
    with pytest.raises((UserError, ValueError)):
        copy_files(tmp_path / "to", listing)
    assert {path.name for path in tmp_path.iterdir()} <= {"outside", "to"}
    assert list((tmp_path / "outside").iterdir()) == []


def test_a_file_replaces_a_link_and_not_what_it_leads_to(tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("mine")
    copy_files(tmp_path / "to", [link("x", precious), file("x")])
    assert (precious.read_text(), (tmp_path / "to/out/x").read_text()) == ("mine", "x")


def test_a_file_does_not_push_a_folder_aside(tmp_path):
    (tmp_path / "out/source").mkdir(parents=True)
    with pytest.raises(UserError, match="is a folder"):
        copy_files(tmp_path, [file("source")])
    assert (tmp_path / "out/source").is_dir()


def test_no_copy_is_set_uid_or_writable_by_others(tmp_path):
    copy_files(tmp_path, [file("x", mode=0o6777)])
    assert (tmp_path / "out/x").stat().st_mode & 0o7777 == 0o755


def test_nothing_is_unpickled_or_evaluated():
    used = set()
    for path in (ROOT / "tui_bench").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.alias(name) | ast.ImportFrom(name) | ast.Call(ast.Name(name)):
                    used.add(name)
    assert "json" in used
    assert not used & {"pickle", "marshal", "multiprocessing", "eval", "exec"}
