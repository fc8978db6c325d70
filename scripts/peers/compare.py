#!/usr/bin/env python3
"""Run loadgen and its peers against the referee, and print how far each is from the truth.

aiperf and guidellm are installed from PyPI, outside the checkout. vllm-bench and InferenceX's
benchmark_serving.py are measured if their paths are given. It needs what the referee does:
Linux, two cores and GNU time.
"""

import argparse
import contextlib
import gzip
import json
import os
import signal
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import chart
import clients
from clients import Client, Figures

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
ISL, OSL = 1024, 256
FLOOR_FLAGS = "floor -port {port} -concurrency {concurrency} -requests {requests} -isl {isl} -osl {osl}"
HEADER = """| Streams | Client | Mean TTFT error, ms | p99 TTFT error, ms | TPOT error, ms | Load drawn | CPU | Memory, MB |
|---:|---|---:|---:|---:|---:|---:|---:|"""


class CannotRun(Exception):
    """A client did not finish the work."""


@contextlib.contextmanager
def started(command: list[str], core: int, output: int, folder: Path) -> Iterator["subprocess.Popen[str]"]:
    """Run a command on one core, and end it and its children afterwards."""
    pinned = ["taskset", "-c", str(core), *command]
    with subprocess.Popen(pinned, stdout=output, stderr=output, text=True, cwd=folder, start_new_session=True) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def measure(referee: Path, client: Client, streams: int, tokenizer: Path, limit: float) -> tuple[Figures, Figures]:
    """Return what the client reported, and the truth with what the client cost."""
    with tempfile.TemporaryDirectory() as name, started([str(referee), "serve"], 0, subprocess.PIPE, ROOT) as server:
        assert server.stdout
        folder, url = Path(name), server.stdout.readline().strip()
        values = {"url": url, "port": url.rsplit(":", 1)[1], "folder": folder, "tokenizer": tokenizer}
        work = {"concurrency": streams, "requests": 2 * streams, "isl": ISL, "osl": OSL}
        command = ["time", "-f", "%U %S %M", "-o", "cost", *(word.format(**values, **work) for word in client.command)]
        with (folder / "log").open("w") as log, started(command, 1, log.fileno(), folder) as process:
            try:
                status = process.wait(limit)
            except subprocess.TimeoutExpired:
                raise CannotRun(f"not done after {limit:.0f} s") from None
        with urllib.request.urlopen(url + "/truth") as reply:
            truth: Figures = json.load(reply)
        if status or truth["completed"] != 2 * streams:
            print((folder / "log").read_text()[-1500:], file=sys.stderr)
            raise CannotRun(f"exit status {status}, {truth['completed']:.0f} of {2 * streams} requests")
        user, system, kilobytes = map(float, (folder / "cost").read_text().split())
        return client.read(folder), truth | {"cpu": user + system, "memory": kilobytes / 1024}


def cells(reported: Figures, truth: Figures, floor: Figures) -> list[str]:
    errors = [reported[key] - truth[key] for key in ("mean_ttft_ms", "p99_ttft_ms", "mean_tpot_ms")]
    return [
        *(f"{error:+,.{3 if abs(error) < 1 else 1}f}" for error in errors),
        f"{truth['output_throughput'] / floor['output_throughput']:.0%}",
        f"{truth['cpu'] / floor['cpu']:.1f}×",
        f"{truth['memory']:,.0f}",
    ]


def unzip_tokenizer(into: Path) -> Path:
    into.mkdir()
    source = SHARED / "data/tokenizers/qwen3"
    (into / "tokenizer.json").write_bytes(gzip.decompress((source / "tokenizer.json.gz").read_bytes()))
    (into / "tokenizer_config.json").write_bytes((source / "tokenizer_config.json").read_bytes())
    return into


def parse_arguments() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--streams", type=int, nargs="+", default=[64, 256, 1024])
    parser.add_argument("--vllm-bench", type=path, help="its program")
    parser.add_argument("--inferencex", type=path, help="its benchmark_serving.py")
    parser.add_argument("--inferencex-python", default=sys.executable, help="a Python that has its dependencies")
    parser.add_argument("--environments", type=path, help="keep the PyPI clients here (default a temporary folder)")
    parser.add_argument("--limit", type=float, default=300, help="seconds that a client may take")
    parser.add_argument("--chart", type=path, help="write an SVG here")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        referee, tokenizer = work / "referee", unzip_tokenizer(work / "tokenizer")
        subprocess.run(["go", "build", "-o", referee, "."], cwd=SHARED / "referee", check=True)
        subprocess.run(["go", "build", "-o", work / "loadgen", "./cmd/loadgen"], cwd=ROOT, check=True)
        entrants = [clients.loadgen(work / "loadgen")]
        if args.vllm_bench:
            entrants.append(clients.vllm_bench(args.vllm_bench))
        if args.inferencex:
            entrants.append(clients.inferencex(args.inferencex, args.inferencex_python))
        entrants += [clients.aiperf(args.environments or work), clients.guidellm(args.environments or work)]
        bare_reader = Client("floor", [str(referee), *FLOOR_FLAGS.split()], lambda _: {})

        print(HEADER, flush=True)
        errors: dict[str, dict[int, float]] = {client.name: {} for client in entrants}
        for streams in args.streams:
            _, floor = measure(referee, bare_reader, streams, tokenizer, args.limit)
            for client in entrants:
                try:
                    reported, truth = measure(referee, client, streams, tokenizer, args.limit)
                    errors[client.name][streams] = reported["mean_ttft_ms"] - truth["mean_ttft_ms"]
                    row = cells(reported, truth, floor)
                except CannotRun as cause:
                    row = [f"could not run: {cause}", *[""] * 5]
                print("| " + " | ".join([f"{streams:,}", client.name, *row]) + " |", flush=True)
    if args.chart:
        args.chart.write_text(chart.draw(errors))


if __name__ == "__main__":
    main()
