"""Measures a server's time to first token (TTFT) and time per output token (TPOT). Standard library only.

    measure_ttft.py --url http://127.0.0.1:8080 --output ttft.json
    measure_ttft.py --url http://127.0.0.1:8000/v1/chat/completions --model NAME --concurrency 8

It streams from llama-server or any OpenAI-style endpoint, and times what a client sees. Every prompt is
new, so no cache can serve it. The JSON is in the form that `parse = "json"` takes as it is. Any failed
request exits 1.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import os
import random
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

# Each is one token in the usual vocabularies.
WORDS = """
time year people way day man thing woman life child world school state family student group country problem
hand part place case week company system program question work number night point home water room mother
area money story fact month lot right study book eye job word business issue side kind head house service
friend father power
"""
PERCENTILES = (50, 90, 99)


class RequestError(Exception):
    """A request gave no measurement that can be trusted."""


class Answer(NamedTuple):
    ttft_ms: float
    tpot_ms: float | None  # None for an answer of one token
    tokens: int
    prompt_tokens: int | None


class Endpoint:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._url = urlsplit(args.url if "://" in args.url else f"http://{args.url}")
        path = self._url.path.rstrip("/")
        if not path.endswith(("/completion", "/completions")):
            path += "/completions" if path.endswith("/v1") else "/v1/completions"
        self._path = path
        self._is_chat = path.endswith("/chat/completions")

    def new_prompt(self) -> str | list[int]:
        """Exactly the length asked for, where the server offers its tokenizer; else that many words."""
        length = self._args.prompt_tokens
        text = " ".join(random.choices(WORDS.split(), k=length))
        if not (self._is_chat or self._args.standard):
            no_tokenizer = contextlib.suppress(RequestError, ValueError, LookupError, TypeError)
            with no_tokenizer, self._post("/tokenize", {"content": text, "prompt": text}) as response:
                return [int(token) for token in json.load(response)["tokens"][:length]] or text
        return text

    def ask(self, prompt: str | list[int]) -> Answer:
        arrivals: list[float] = []
        counts: dict[str, Any] = {}
        finished = closed = False
        began = time.perf_counter()
        with self._post(self._path, self._request(prompt)) as response:
            for event in events(response):
                if event is None:
                    closed = True
                    break
                if event.get("error"):
                    raise RequestError(f"the server reported {json.dumps(event['error'])[:300]}")
                choice = (event.get("choices") or [event])[0]
                piece = choice.get("delta") or choice
                if any(piece.get(key) for key in ("text", "content", "reasoning_content", "reasoning")):
                    arrivals.append(time.perf_counter())
                finished = finished or bool(choice.get("finish_reason") or event.get("stop"))
                counts.update(event.get("usage") or {}, **(event.get("timings") or {}))
        # A killed server's stream just stops. llama-server's own endpoint ends with timings, not [DONE].
        if not (closed or (finished and "predicted_n" in counts)):
            raise RequestError(f"the stream was cut after {len(arrivals)} tokens")
        return summarise(began, arrivals, counts)

    def _request(self, prompt: str | list[int]) -> dict[str, Any]:
        args = self._args
        body: dict[str, Any] = {"stream": True, "stream_options": {"include_usage": True}, "temperature": 0}
        body.update(
            {"messages": [{"role": "user", "content": prompt}]} if self._is_chat else {"prompt": prompt}
        )
        body["max_tokens"] = args.max_tokens
        if args.model:
            body["model"] = args.model
        if not args.standard:
            body.update(cache_prompt=False, ignore_eos=True)
        return body

    @contextlib.contextmanager
    def _post(self, path: str, body: dict[str, Any]) -> Iterator[http.client.HTTPResponse]:
        headers = {"Content-Type": "application/json"}
        if self._args.api_key_env:
            headers["Authorization"] = f"Bearer {os.environ[self._args.api_key_env]}"
        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        try:
            with contextlib.closing(kind(self._url.netloc, timeout=self._args.timeout)) as connection:
                connection.request("POST", path, json.dumps(body).encode(), headers)
                response = connection.getresponse()
                if response.status != 200:
                    said = response.read(300).decode(errors="replace").strip()
                    raise RequestError(f"{path} answered HTTP {response.status}: {said}")
                yield response
        except http.client.IncompleteRead:
            raise RequestError("the stream was cut") from None
        except (OSError, http.client.HTTPException) as error:
            raise RequestError(f"no whole answer: {error}") from None


def events(response: http.client.HTTPResponse) -> Iterator[dict[str, Any] | None]:
    """The server-sent events, with None for [DONE]."""
    for line in response:
        field, _, data = line.decode(errors="replace").strip().partition(":")
        if field == "error":
            yield {"error": data.strip()}
        elif field == "data" and data.strip() == "[DONE]":
            yield None
        elif field == "data":
            try:
                yield dict(json.loads(data))
            except (TypeError, ValueError):
                raise RequestError(f"the stream was cut or garbled at {data[:80]!r}") from None


def summarise(began: float, arrivals: Sequence[float], counts: dict[str, Any]) -> Answer:
    if not arrivals:
        raise RequestError("the answer held no text")
    prompt_tokens = counts.get("prompt_tokens") or counts.get("prompt_n")
    cached = counts.get("cache_n") or (counts.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    # A chat template's opening is the same in every prompt, and may be cached.
    if cached > (prompt_tokens or 0) / 2:
        raise RequestError(f"{cached} tokens of the prompt came from a cache; turn the server's cache off")
    tokens = counts.get("completion_tokens") or counts.get("predicted_n") or len(arrivals)
    tpot = (arrivals[-1] - arrivals[0]) * 1000 / (tokens - 1) if min(tokens, len(arrivals)) > 1 else None
    return Answer((arrivals[0] - began) * 1000, tpot, tokens, prompt_tokens)


def run(endpoint: Endpoint, requests: int, concurrency: int) -> tuple[list[Answer], float]:
    """The answers, and the seconds that they took together."""
    prompts = [endpoint.new_prompt() for _ in range(requests)]
    with ThreadPoolExecutor(concurrency) as clients:
        began = time.perf_counter()
        answers = list(clients.map(endpoint.ask, prompts))
        return answers, time.perf_counter() - began


def percentile(samples: Sequence[float], rank: int) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[rank - 1] if samples[1:] else samples[0]


def latency(name: str, samples: Sequence[float]) -> list[dict[str, Any]]:
    about = {"unit": "ms", "better": "lower"}
    if not samples:
        return [{"name": name, "value": None, **about}]
    spread = statistics.stdev(samples) if samples[1:] else None
    return [
        {"name": name, "value": statistics.mean(samples), "stddev": spread, **about, "samples": samples},
        *(
            {"name": f"{name}_p{p}", "value": percentile(samples, p), **about, "detail": True}
            for p in PERCENTILES
        ),
    ]


def metrics_of(answers: Sequence[Answer], seconds: float) -> list[dict[str, Any]]:
    rate = sum(answer.tokens for answer in answers) / seconds
    lengths = {
        "prompt_tokens": [answer.prompt_tokens for answer in answers if answer.prompt_tokens],
        "output_tokens": [answer.tokens for answer in answers],
    }
    return [
        *latency("ttft", [answer.ttft_ms for answer in answers]),
        *latency("tpot", [answer.tpot_ms for answer in answers if answer.tpot_ms is not None]),
        {"name": "throughput", "value": rate, "unit": "tok/s", "better": "higher", "detail": True},
        *(
            {"name": name, "value": statistics.mean(n) if n else None, "detail": True}
            for name, n in lengths.items()
        ),
    ]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--url", required=True, help="the server, or the whole URL of an endpoint")
    add("--model", help="the model's name, for a server that asks for one")
    add("--prompt-tokens", type=int, default=512, help="in each request (%(default)s)")
    add("--max-tokens", type=int, default=128, help="in each answer (%(default)s)")
    add("--requests", type=int, default=5, help="measured ones (%(default)s)")
    add("--concurrency", type=int, default=1, help="requests at once (%(default)s)")
    add("--warmup", type=int, default=1, help="unmeasured requests for each client (%(default)s)")
    add("--timeout", type=float, default=600, help="seconds of silence to put up with (%(default)s)")
    add("--api-key-env", metavar="NAME", help="the environment variable that holds the API key")
    add("--standard", action="store_true", help="for a server that refuses cache_prompt and ignore_eos")
    add("--output", type=Path, help="a file for the JSON, in place of stdout")
    args = parser.parse_args()
    for name in ("prompt_tokens", "max_tokens", "requests", "concurrency", "timeout"):
        if not getattr(args, name) > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    if args.api_key_env and args.api_key_env not in os.environ:
        parser.error(f"--api-key-env: {args.api_key_env} is not set")
    return args


def main() -> None:
    args = arguments()
    try:
        endpoint = Endpoint(args)
        run(endpoint, args.warmup * args.concurrency, args.concurrency)
        metrics = metrics_of(*run(endpoint, args.requests, args.concurrency))
    except (RequestError, ValueError) as error:
        raise SystemExit(f"{args.url}: {error}") from None
    shown = [m for m in metrics if m["name"] in ("ttft", "tpot", "throughput") and m["value"] is not None]
    figures = ", ".join(f"{m['name']} {m['value']:.1f} {m['unit']}" for m in shown)
    print(f"{args.requests} requests, {args.concurrency} at a time: {figures}", file=sys.stderr)
    document = json.dumps({"metrics": metrics}, indent=2) + "\n"
    if not args.output:
        sys.stdout.write(document)
        return
    try:
        args.output.write_text(document)
    except OSError as error:
        raise SystemExit(f"cannot write {args.output}: {error.strerror}") from None


if __name__ == "__main__":
    main()
