"""Print what numpy and Python draw from several seeds, N values to a call. Usage: draws.py N"""

import json
import random
import sys

import numpy as np

SEEDS = [0, 1, 42, 2**32 - 1, 2**32, 2**64 - 1]
RANGES = [(819, 1025), (5, 6), (-3, 151643), (0, 3 << 30), (0, 1 << 32), (7, 3 << 61)]


def draw_all(seed: int, n: int) -> dict[str, object]:
    legacy, modern = np.random.RandomState(seed % 2**32), np.random.default_rng(seed)
    calls: dict[str, list[float]] = {"legacy": [], "derived": [], "modern": [], "uniform": []}
    for low, high in RANGES:
        key = legacy.get_state(legacy=False)["state"]["key"][:4]
        calls["derived"].append(np.random.RandomState(key).randint(0, 2**31))
        calls["legacy"] += legacy.randint(low, high, size=n).tolist()
        calls["modern"] += modern.integers(low, high, size=n).tolist()
        calls["uniform"].append(modern.uniform(0.25, 0.75))
    gammas = [legacy.gamma(shape) for shape in (0.2, 1, 1.1, 50) for _ in range(n)]
    calls["gammaMillionths"] = [int(value * 1e6) for value in gammas]
    shuffled = list(range(3 * n))
    random.Random(seed).shuffle(shuffled)
    return {"seed": seed, **calls, "shuffled": shuffled}


if __name__ == "__main__":
    rows = [json.dumps(draw_all(seed, int(sys.argv[1]))) for seed in SEEDS]
    print("[\n" + ",\n".join(rows) + "\n]")
