"""Count each prompt on standard input as a server would. Usage: count_tokens.py FOLDER

A line has "prompt" and, if the server would add no special tokens to it, "rendered".
Each answer has the count and the first two ids.
"""

import base64
import gzip
import json
import sys
from collections.abc import Callable
from pathlib import Path

import tiktoken
from tokenizers import Tokenizer

Encoder = Callable[[str, bool], list[int]]

# Kimi's split pattern, reduced to what it does to ASCII.
KIMI_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[A-Z]*[a-z]+|[^\r\n\p{L}\p{N}]?[A-Z]+[a-z]*|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
KIMI_CUT = 400_000


def load_kimi(folder: Path) -> Encoder:
    lines = gzip.decompress((folder / "tiktoken.model.gz").read_bytes()).splitlines()
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}
    added = json.loads((folder / "tokenizer_config.json").read_text())["added_tokens_decoder"]
    special = {token["content"]: int(rank) for rank, token in added.items()}
    kimi = tiktoken.Encoding("kimi", pat_str=KIMI_PATTERN, mergeable_ranks=ranks, special_tokens=special)

    def encode(text: str, _special: bool) -> list[int]:
        parts = [text[at : at + KIMI_CUT] for at in range(0, len(text), KIMI_CUT)]
        ids = [rank for part in parts for rank in kimi.encode(part, allowed_special="all")]
        assert ids == kimi.encode(text, allowed_special="all"), "the cuts change the tokens"
        return ids

    return encode


def load(folder: Path) -> Encoder:
    if (folder / "tiktoken.model.gz").exists():
        return load_kimi(folder)
    tokenizer = Tokenizer.from_buffer(gzip.decompress((folder / "tokenizer.json.gz").read_bytes()))
    return lambda text, special: list(tokenizer.encode(text, add_special_tokens=special).ids)


def main() -> None:
    encode = load(Path(sys.argv[1]))
    for line in sys.stdin:
        entry = json.loads(line)
        ids = encode(entry["prompt"], not entry.get("rendered"))
        print(json.dumps({"count": len(ids), "first": ids[:2]}))


if __name__ == "__main__":
    main()
