"""measure_ttft.py against a server whose stream the test dictates. Other tests give it llama-server."""

import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.parts import ROOT
from tests.workflows.reading import figures

PAUSE = 0.05
TEXT = {"choices": [{"text": "a"}]}
STOP = {"choices": [{"text": "", "finish_reason": "length"}]}
ROLE = {"choices": [{"delta": {"role": "assistant", "content": None}}]}
DELTA = {"choices": [{"delta": {"content": "a"}}]}


@pytest.fixture
def measure():
    """Serves these events for each request. A number among them is a pause."""
    requests, stream = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/tokenize":
                return self.send_error(404)
            requests.append(body)
            self.send_response(200)
            self.end_headers()
            for event in stream:
                if isinstance(event, float):
                    time.sleep(event)
                else:
                    self.wfile.write(
                        f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
                    )
            return None

    def run(path, events):
        stream[:] = events
        url = f"http://127.0.0.1:{server.server_port}{path}"
        command = [
            sys.executable,
            "-S",
            ROOT / "profiles/scripts/measure_ttft.py",
            "--url",
            url,
            "--requests=2",
        ]
        return subprocess.run(command, capture_output=True, text=True), requests

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield run
        server.shutdown()


@pytest.mark.parametrize(
    ("path", "events"),
    [
        ("", [PAUSE, TEXT, TEXT, TEXT, STOP, "[DONE]"]),
        ("/v1/chat/completions", [ROLE, PAUSE, DELTA, DELTA, {"usage": {"completion_tokens": 3}}, "[DONE]"]),
        ("/completion", [PAUSE, *[{"content": "a"}] * 3, {"stop": True, "timings": {"predicted_n": 3}}]),
    ],
)
def test_it_times_the_first_text_of_prompts_that_no_cache_holds(measure, path, events):
    done, requests = measure(path, events)
    result = json.loads(done.stdout)
    found = figures(result)
    assert 1000 * PAUSE <= found["ttft_p50"] <= found["ttft_p99"]
    assert found["output_tokens"] == 3
    assert [len(m["samples"]) for m in result["metrics"] if m["name"] in ("ttft", "tpot")] == [2, 2]
    assert len({json.dumps(request) for request in requests}) == 3  # with the warm-up
    assert not any(request["cache_prompt"] for request in requests)


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([TEXT, TEXT], "cut after 2 tokens"),
        ([TEXT, '{"choi'], "cut or garbled"),
        ([TEXT, {"error": {"message": "out of memory"}}, "[DONE]"], "out of memory"),
        ([STOP, "[DONE]"], "no text"),
        ([TEXT, {**STOP, "timings": {"cache_n": 511, "prompt_n": 1}}, "[DONE]"], "from a cache"),
    ],
)
def test_a_stream_that_cannot_be_trusted_is_a_failure(measure, events, said):
    done, _ = measure("", events)
    assert (done.returncode, done.stdout) == (1, "")
    assert said in done.stderr
