#!/usr/bin/env python3
"""Measure every path of loadgen against the referee, and print the table of docs/performance.md.

It needs Linux, two quiet cores, GNU time, 17,000 open files and a quarter of an hour.
Each run's figures go to standard error.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from measure import (
    CannotRun,
    Client,
    Figures,
    Load,
    build,
    error_cell,
    medians,
    over_floor,
    run_floor,
    run_once,
    table_row,
)

HEADER = (
    "| Streams | Path | CPU over the floor | Mean TTFT error, ms | p99 TTFT error, ms | TPOT error, ms "
    "| Median ITL error, ms | Load drawn | Memory, MB |\n|---:|---|---:|---:|---:|---:|---:|---:|---:|"
)
RUN = "run --url {url} --tokenizer none --isl {isl} --osl {osl} --concurrency {concurrency} --requests {requests} --out {out}"


@dataclass(frozen=True)
class Row:
    title: str
    flags: tuple[str, ...] = ()
    scheme: str = "http"
    turns: int = 1
    program: Path | None = None  # another build of loadgen


PLAIN = Row("Plain HTTP")
HTTPS = Row("HTTPS", ("--insecure",), scheme="https")
CONVERSATIONS = Row("Four-turn conversations", ("--api", "chat", "--turns", "{turns}"), turns=4)
RESPONSES = Row("Responses", ("--api", "responses"))
MESSAGES = Row("Messages", ("--api", "messages"))
IMAGES = Row("A megabyte of images", ("--api", "chat", "--images", "1", "--image-size", "1152x1152"))
TRAFFIC = Row("Eight classes, four stages", ("--traffic", str(Path(__file__).resolve().with_name("traffic.yaml"))))

# Each load is run for so many rounds. In a round, the floor and then each row take a turn.
GROUPS = [
    (Load(256, 512), 5, [PLAIN, IMAGES]),
    (Load(1024, 2048), 5, [PLAIN, HTTPS, CONVERSATIONS, RESPONSES, MESSAGES, TRAFFIC]),
    (Load(16384, 16384, isl=8192, osl=64, step="500ms"), 1, [PLAIN, HTTPS]),
]


def read_clean_result(folder: Path) -> Figures:
    """Read a result, and pass on its warnings."""
    result = json.loads((folder / "result.json").read_text())
    for warning in result["loadgen"].get("warnings") or []:
        if warning["code"] not in ("no_tokenizer", "no_usage"):  # the referee counts no input
            print("warning:", warning["code"], file=sys.stderr)
    return dict(result)


def measure_group(referee: Path, loadgen: Path, load: Load, rounds: int, rows: list[Row]) -> None:
    runs: dict[Row, list[Figures]] = {row: [] for row in rows}
    for _ in range(rounds):
        floor = run_floor(referee, load)
        for row in rows:
            client = Client(row.title, [str(row.program or loadgen), *RUN.split(), *row.flags], read_clean_result)
            run = over_floor(run_once(referee, client, replace(load, scheme=row.scheme, turns=row.turns)), floor)
            runs[row].append(run)
            print(load.concurrency, row.title, json.dumps({key: round(value, 4) for key, value in run.items()}), file=sys.stderr)
    for row in rows:
        run = medians(runs[row])
        errors = [error_cell(run[f"error_{key}_ms"]) for key in ("mean_ttft", "p99_ttft", "mean_tpot", "median_itl")]
        cpu, drawn = f"{run['cpu_over_floor']:.2f}×", f"{run['throughput_over_floor']:.1%}"
        print(table_row([f"{load.concurrency:,}", row.title, cpu, *errors, drawn, f"{run['rss_mb']:.0f}"]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    sizes = [load.concurrency for load, _, _ in GROUPS]
    parser.add_argument("--streams", type=int, nargs="+", choices=sizes, default=sizes, help="only these rows")
    parser.add_argument("--rounds", type=int, help="in place of five, and of one at 16,384 streams")
    parser.add_argument("--baseline", type=Path, help="another build of loadgen, to take a turn on plain HTTP")
    parser.add_argument("--smoke", action="store_true", help="a tiny load, which shows only that every path runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        referee, loadgen = build("./scripts/referee", Path(name)), build("./cmd/loadgen", Path(name))
        print(HEADER, flush=True)
        for load, rounds, rows in GROUPS:
            if load.concurrency not in args.streams:
                continue
            if args.smoke:
                load, rounds = Load(4, 8, isl=64, osl=4), 1
            baseline = [replace(PLAIN, title="Baseline", program=args.baseline)] if args.baseline else []
            measure_group(referee, loadgen, load, args.rounds or rounds, baseline + rows)


if __name__ == "__main__":
    try:
        main()
    except CannotRun as cause:
        raise SystemExit(cause) from None
