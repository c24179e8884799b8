import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.style import Style

from tests.ui.viewer import SMALL, viewing
from tui_bench.hosts.host import LogChunk
from tui_bench.ui.widgets.log import window as windows
from tui_bench.ui.widgets.log.colours import styled

AWKWARD = [
    b"\n",
    b"\r",
    b"\r\n",
    b"\x1b[31m",
    b"\x1b[",
    b"\x1b]8;;x\x07",
    b"\xff",
    "界".encode(),
    b"\t",
    b"ab",
]
logs = st.lists(st.sampled_from(AWKWARD) | st.binary(max_size=4), max_size=60).map(b"".join)


class Log:
    def __init__(self, data):
        self.data, self.bytes_read = data, 0

    def __call__(self, offset, most):
        piece = self.data[offset : offset + most]
        self.bytes_read += len(piece)
        return LogChunk(offset, piece, len(self.data))


def texts(window):
    return ["".join(segment.text for segment in styled(line.raw, Style.null())[0]) for line in window.lines]


@settings(max_examples=150)
@given(st.lists(logs, max_size=5))
def test_a_log_read_as_it_grows_is_the_same_as_one_read_at_the_end(writes):
    log, window = Log(b""), windows.Window()
    for data in writes:
        log.data += data
        window = windows.tail(log, window)
    assert log.bytes_read == len(log.data)
    assert window == windows.tail(log, windows.Window()) == windows.around(log, len(log.data) // 2)
    assert all(character >= " " and not "\x7f" <= character <= "\x9f" for character in "".join(texts(window)))


def test_the_window_stays_small_and_can_walk_the_whole_log():
    log = Log(b"".join(b"line %d\n" % number for number in range(20_000)))
    window, seen = windows.tail(log, windows.Window()), set()
    assert log.bytes_read < len(log.data) / 10
    while window.start:
        window = windows.earlier(log, window)
        seen.update(line.raw for line in window.lines)
        assert len(window.lines) <= 800
    assert seen >= set(log.data.splitlines(keepends=True))
    while window.end < window.size:
        window = windows.later(log, window)
    assert texts(window) == [f"line {number}" for number in range(19_200, 20_000)]


def test_ten_thousand_redraws_are_one_line_below_the_lines_before_them():
    log = Log(b"loading\n" + b"".join(b"%5d/10000 [=======>     ]\r" % done for done in range(1, 10_001)))
    assert texts(windows.tail(log, windows.Window())) == ["loading", "10000/10000 [=======>     ]"]


def test_a_huge_line_shows_its_ends_and_an_emptied_log_starts_again():
    log = Log(b"first" + b"x" * 3_000_000 + b"last\n")
    window = windows.tail(log, windows.Window())
    [text] = texts(window)
    assert text.startswith("firstx")
    assert text.endswith("xlast")
    assert len(text) < 20_000
    log.data = b"again\n"
    assert texts(windows.tail(log, window)) == ["again"]


@pytest.mark.parametrize(
    ("text", "offset", "forward", "place"),
    [
        ("oom", 0, True, 0),
        ("oom", 1, True, 1),
        ("oom", 5, False, 0),
        ("oom", 0, False, 2),
        ("oom", 10**7, True, 0),
        ("OOM", 0, True, 1),
        ("Oom", 0, True, None),
    ],
)
def test_search_goes_round_and_across_its_own_reads(text, offset, forward, place):
    places = [0, 2**21, 2**22 + 10]
    data = bytearray(b"." * 10**7)
    for at, word in zip(places, (b"oom", b"OOM", b"oom"), strict=True):
        data[at : at + 3] = word
    found = windows.find(Log(bytes(data)), text, offset, forward, lambda: True)
    assert found == (None if place is None else places[place])


def test_colours_stay_and_links_titles_and_moves_go():
    row, style = styled(b"\x1b]0;title\x07\x1b[2J\x1b]8;;http://a\x1b\\a\x1b[1;31mb\tc\n", Style.null())
    assert [segment.text for segment in row] == ["a", "b      c"]
    assert not any(segment.style.link for segment in row)
    assert (style.bold, style.color.number) == (True, 1)
    assert styled(b"still red\n", style)[0][0].style == style


async def test_the_pane_scrolls_searches_wraps_and_follows(local):
    script = (
        "import os, time\n"
        "for n in range(50000): print('needle' if n in (700, 30000) else 'line', n)\n"
        "print('start' + '-' * 170 + 'finish'); print(end='10%\\r20%\\r', flush=True)\n"
        "while not os.path.exists('go'): time.sleep(0.05)\n"
        "print(end='90%\\r', flush=True); time.sleep(150)"
    )
    local("add", "--", sys.executable, "-c", script)
    async with viewing(local, SMALL) as viewer:
        await viewer.sees("line 49999", "finish", "│ 20%", "following", pane="#log")
        await viewer.press("tab", "z", "w")
        await viewer.loses("finish")
        await viewer.press("home")
        await viewer.sees("│ line 0 ", "│ line 15 ")
        await viewer.press("pagedown", "j")
        await viewer.until(lambda: viewer.text("#log").split("\n")[1].startswith("│ line 18 "))
        await viewer.press("/", *"needle", "enter")
        await viewer.sees("needle 700", "line 699")
        await viewer.press("n")
        await viewer.sees("needle 30000")
        await viewer.press("N")
        await viewer.sees("needle 700")
        await viewer.press("end")
        local.write("go", "")
        await viewer.sees("│ 90%", "following")
        assert "20%" not in viewer.text("#log")


async def test_a_services_log_is_one_key_away(local):
    local.profile(
        """
        services.server = { run = "echo listening; sleep 150", ready = { log = "listening" } }
        steps.client = { run = "echo asking", service = "server" }
        """
    )
    local("--profile", "p")
    async with viewing(local, SMALL) as viewer:
        await viewer.sees("asking", pane="#log")
        await viewer.press("tab", "s")
        await viewer.sees("Service log", "listening", pane="#log")
