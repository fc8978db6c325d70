#!/usr/bin/env python3
"""Run loadgen and other clients against the referee, and print how far each is from the truth.

Install the others yourself. Each is measured if its path is given.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import chart
import clients
from measure import (
    CannotRun,
    Client,
    Figures,
    Load,
    build,
    error_cell,
    over_floor,
    run_floor,
    run_once,
    table_row,
)

HEADER = """| Streams | Client | Mean TTFT error, ms | p99 TTFT error, ms | TPOT error, ms | Load drawn | CPU | Memory, MB |
|---:|---|---:|---:|---:|---:|---:|---:|"""


def cells(run: Figures) -> list[str]:
    errors = [error_cell(run[f"error_{key}_ms"]) for key in ("mean_ttft", "p99_ttft", "mean_tpot")]
    return [*errors, f"{run['throughput_over_floor']:.0%}", f"{run['cpu_over_floor']:.1f}×", f"{run['rss_mb']:,.0f}"]


def parse_arguments() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tokenizer", type=path, required=True, help="a folder with tokenizer.json and tokenizer_config.json")
    parser.add_argument("--streams", type=int, nargs="+", default=[64, 256, 1024])
    for name in ("vllm-bench", "aiperf", "guidellm"):
        parser.add_argument(f"--{name}", type=path, help="its program")
    parser.add_argument("--inferencex", type=path, help="its benchmark_serving.py")
    parser.add_argument("--inferencex-python", default=sys.executable, help="a Python that has its dependencies")
    parser.add_argument("--limit", type=float, default=300, help="seconds that a client may take")
    parser.add_argument("--chart", type=path, help="write an SVG here")
    return parser.parse_args()


def entrants(args: argparse.Namespace, loadgen: Path) -> list[Client]:
    offered = [
        clients.loadgen(loadgen),
        args.vllm_bench and clients.vllm_bench(args.vllm_bench),
        args.inferencex and clients.inferencex(args.inferencex, args.inferencex_python),
        args.aiperf and clients.aiperf(args.aiperf),
        args.guidellm and clients.guidellm(args.guidellm),
    ]
    return [
        replace(client, command=[word.replace("{tokenizer}", str(args.tokenizer)) for word in client.command])
        for client in offered
        if client
    ]


def main() -> None:
    args = parse_arguments()
    errors: dict[str, dict[int, float]] = {}
    with tempfile.TemporaryDirectory() as name:
        referee, loadgen = build("./scripts/referee", Path(name)), build("./cmd/loadgen", Path(name))
        print(HEADER, flush=True)
        for streams in args.streams:
            load = Load(streams, 2 * streams, limit=args.limit)
            floor = run_floor(referee, load)
            for client in entrants(args, loadgen):
                try:
                    run = over_floor(run_once(referee, client, load), floor)
                    errors.setdefault(client.name, {})[streams] = run["error_mean_ttft_ms"]
                    row = cells(run)
                except CannotRun as cause:
                    print(cause, file=sys.stderr)
                    row = ["could not run", *[""] * 5]
                print(table_row([f"{streams:,}", client.name, *row]), flush=True)
    if args.chart:
        args.chart.write_text(chart.draw(errors))


if __name__ == "__main__":
    main()
