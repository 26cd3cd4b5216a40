"""Answers, with Python's own libraries, the questions that python_test.go asks.

Usage: oracle.py FOLDER < questions.json > answers.json
"""

import base64
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tiktoken
import tokenizers

Codec = tuple[Callable[[str], list[int]], Callable[[list[int]], str], int]


def from_json(path: Path) -> Codec:
    tok = tokenizers.Tokenizer.from_file(str(path))
    return (
        lambda text: tok.encode(text, add_special_tokens=False).ids,
        lambda ids: tok.decode(ids, skip_special_tokens=False),
        tok.get_vocab_size(with_added_tokens=False),
    )


def from_tiktoken(path: Path, pattern: str, config: dict[str, Any]) -> Codec:
    lines = map(str.split, path.read_text().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    names = {int(i): t["content"] for i, t in config.get("added_tokens_decoder", {}).items()}
    special = {names.get(i, f"<|reserved_token_{i}|>"): i for i in range(len(ranks), len(ranks) + 256)}
    tok = tiktoken.Encoding("test", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special)
    return lambda text: tok.encode(text, allowed_special="all"), tok.decode, tok.n_vocab


def render(folder: Path, chats: list[list[dict[str, str]]]) -> list[str]:
    if not chats:
        return []
    import transformers  # slow to load

    tok = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    return [tok.apply_chat_template(chat, add_generation_prompt=True, tokenize=False) for chat in chats]


def main() -> None:
    folder, asked = Path(sys.argv[1]), json.load(sys.stdin.buffer)
    if (folder / "tokenizer.json").exists():
        encode, decode, size = from_json(folder / "tokenizer.json")
    else:
        config = json.loads((folder / "tokenizer_config.json").read_bytes())
        encode, decode, size = from_tiktoken(folder / "tiktoken.model", asked["Pattern"], config)
    answers = {
        "Size": size,
        "IDs": [encode(text) for text in asked["Texts"]],
        "Texts": [decode(ids) for ids in asked["IDs"]],
        "Chats": render(folder, asked["Chats"] or []),
    }
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
