#!/usr/bin/env python3
"""Measure any client against the referee: its CPU over the floor, and its error against the truth.

    measure.py --concurrency 1024 -- CLIENT ARG...

The client's arguments may hold {url}, {port}, {concurrency}, {requests}, {isl}, {osl}, {folder} and {out}.
It must write benchmark_serving.py's result keys to {out}. docs/performance.md describes the method.
"""

import argparse
import contextlib
import json
import os
import resource
import signal
import ssl
import statistics
import subprocess
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

Figures = dict[str, float]
ROOT = Path(__file__).resolve().parents[2]
COMPARED = ("mean_ttft_ms", "p99_ttft_ms", "mean_tpot_ms", "median_itl_ms", "output_throughput")
FLOOR = "floor -port {port} -concurrency {concurrency} -requests {requests} -isl {isl} -osl {osl}"
SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


class CannotRun(Exception):
    """A client did not finish the work."""


@dataclass(frozen=True)
class Load:
    concurrency: int = 1024
    requests: int = 2048
    isl: int = 1024
    osl: int = 256
    step: str = "20ms"
    scheme: str = "http"
    turns: int = 1  # the server must answer requests times turns
    limit: float = 300  # seconds that a client may take


def read_result(folder: Path) -> Figures:
    figures: Figures = json.loads((folder / "result.json").read_text())
    return figures


@dataclass
class Client:
    name: str
    command: list[str]
    read: Callable[[Path], Figures] = read_result  # gives what it reported, from {folder}


def build(package: str, folder: Path) -> Path:
    program = folder / Path(package).name
    subprocess.run(["go", "build", "-o", program, package], cwd=ROOT, check=True)
    return program


@contextlib.contextmanager
def started(command: list[str], core: int, output: int) -> Iterator["subprocess.Popen[str]"]:
    """Run a command on one core, and end it and its children afterwards."""
    pinned = ["taskset", "-c", str(core), *command]
    with subprocess.Popen(pinned, stdout=output, stderr=output, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def fetch_truth(url: str) -> Figures:
    self_signed = ssl.create_default_context()
    self_signed.check_hostname, self_signed.verify_mode = False, ssl.CERT_NONE
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self_signed))
    with direct.open(url + "/truth") as reply:
        truth: Figures = json.load(reply)
    return truth


def run_once(referee: Path, client: Client, load: Load) -> Figures:
    """Return what the client cost, and the figures that it reported minus the true ones."""
    serve = [str(referee), "serve", "-step", load.step, "-scheme", load.scheme, "-for", f"{load.limit + 60}s"]
    with tempfile.TemporaryDirectory() as name, started(serve, SERVER_CORE, subprocess.PIPE) as server:
        assert server.stdout
        folder, url = Path(name), server.stdout.readline().strip()
        values = asdict(load) | {"url": url, "port": url.rsplit(":", 1)[1], "folder": folder, "out": folder / "result.json"}
        # A child's peak memory starts at its parent's, so a small parent (GNU time) has to take it.
        command = ["time", "-f", "%M", "-o", str(folder / "peak"), *(word.format(**values) for word in client.command)]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with (folder / "log").open("w") as log, started(command, CLIENT_CORE, log.fileno()) as process:
            try:
                status = process.wait(load.limit)
            except subprocess.TimeoutExpired:
                raise CannotRun(f"{client.name} was not done after {load.limit:.0f} s") from None
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        truth, asked = fetch_truth(url), load.requests * load.turns
        if status or truth["completed"] != asked:
            log_end = (folder / "log").read_text()[-1500:]
            raise CannotRun(f"{client.name} exited with {status} after {truth['completed']:.0f} of {asked} requests\n{log_end}")
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        reported = client.read(folder)
        return {
            "cpu_us_per_token": cpu * 1e6 / truth["total_output_tokens"],
            "rss_mb": int((folder / "peak").read_text()) / 1024,
            "peak_concurrency": truth["peak_concurrency"],
            **{f"true_{key}": truth[key] for key in COMPARED},
            **{f"error_{key}": reported[key] - truth[key] for key in COMPARED if key in reported},
        }


def run_floor(referee: Path, load: Load) -> Figures:
    return run_once(referee, Client("the floor", [str(referee), *FLOOR.split()], lambda _: {}), replace(load, scheme="http", turns=1))


def over_floor(run: Figures, floor: Figures) -> Figures:
    return run | {
        "cpu_over_floor": run["cpu_us_per_token"] / floor["cpu_us_per_token"],
        "throughput_over_floor": run["true_output_throughput"] / floor["true_output_throughput"],
    }


def medians(runs: list[Figures]) -> Figures:
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}


def error_cell(ms: float) -> str:
    text = f"{ms:+,.{3 if abs(ms) < 1 else 1}f}"
    return "0.000" if text[1:] == "0.000" else text.replace("-", "−")


def table_row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (asdict(Load()) | {"rounds": 3}).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("client", nargs="+")
    args = vars(parser.parse_args())
    client, rounds = Client("the client", args.pop("client")), args.pop("rounds")
    load, runs = Load(**args), []
    with tempfile.TemporaryDirectory() as name:
        referee = build("./scripts/referee", Path(name))
        for _ in range(rounds):
            floor = run_floor(referee, load)
            runs.append(over_floor(run_once(referee, client, load), floor))
    for key, value in medians(runs).items():
        print(f"{key:26}{value:12.3f}")


if __name__ == "__main__":
    try:
        main()
    except CannotRun as cause:
        raise SystemExit(cause) from None
