"""Answers, with the Python libraries, the questions that the Go tests ask of a tokenizer.

Reads one JSON request a line from standard input, and writes one JSON reply a line.
"""

import base64
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["TOKENIZERS_PARALLELISM"] = "false"

import tiktoken
import tokenizers

UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
LEAD = r"[^\r\n\p{L}\p{N}]?"
ENDING = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
KIMI_PATTERN = (
    rf"[\p{{Han}}]+|{LEAD}{UPPER}*{LOWER}+{ENDING}|{LEAD}{UPPER}+{LOWER}*{ENDING}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class HuggingFace:
    """A tokenizer.json."""

    def __init__(self, folder: Path) -> None:
        self.inner = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))

    def sizes(self) -> list[int]:
        return [self.inner.get_vocab_size(added) for added in (False, True)]

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self.inner.encode(text, add_special_tokens=True).ids
        return ids

    def decode(self, ids: list[int]) -> str:
        return str(self.inner.decode(ids, skip_special_tokens=False))


class Kimi:
    """A tiktoken.model, without the cuts that Kimi's class makes in very long texts."""

    def __init__(self, folder: Path) -> None:
        rows = map(bytes.split, (folder / "tiktoken.model").read_bytes().splitlines())
        ranks = {base64.b64decode(token): int(rank) for token, rank in rows}
        config = json.loads((folder / "tokenizer_config.json").read_bytes())
        names = {
            int(i): t["content"] for i, t in config["added_tokens_decoder"].items()
        }
        reserved = range(len(ranks), len(ranks) + 256)
        special = {names.get(i, f"<|reserved_token_{i}|>"): i for i in reserved}
        self.inner = tiktoken.Encoding(
            "kimi", pat_str=KIMI_PATTERN, mergeable_ranks=ranks, special_tokens=special
        )

    def sizes(self) -> list[int]:
        return [self.inner.n_vocab] * 2

    def encode(self, text: str) -> list[int]:
        return list(self.inner.encode(text, allowed_special="all"))

    def decode(self, ids: list[int]) -> str:
        return str(self.inner.decode(ids))


def load(folder: Path) -> HuggingFace | Kimi:
    return Kimi(folder) if (folder / "tiktoken.model").exists() else HuggingFace(folder)


def fastest(work: Callable[[], object]) -> float:
    """Returns the seconds of the fastest of three runs, not counting clean-up."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        del result
    return min(times)


def answer(request: dict[str, Any]) -> dict[str, Any]:
    folder, texts = Path(request["folder"]), request["texts"]
    tokenizer = load(folder)
    if request["timed"]:
        return {
            "loadSeconds": fastest(lambda: load(folder)),
            "encodeSeconds": fastest(
                lambda: [tokenizer.encode(text) for text in texts]
            ),
        }
    return {
        "sizes": tokenizer.sizes(),
        "encoded": [tokenizer.encode(text) for text in texts],
        "decoded": [tokenizer.decode(ids) for ids in request["runs"]],
    }


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        print(json.dumps(answer(json.loads(line))))
