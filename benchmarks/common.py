"""What the benchmark scripts share."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from whoagain import Transcript, Utterance
from whoagain.lab.corpus import read_split
from whoagain.lab.metrics import markdown_table


def arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--split", default="test")
    parser.add_argument("--words", type=int, help="Stop after the conversation that reaches this.")
    return parser.parse_args()


def conversations(corpus: Path, options: argparse.Namespace) -> list[Transcript]:
    chosen, words = [], 0
    for talk in read_split(corpus, options.split):
        chosen.append(talk)
        words += sum(len(row.text.split()) for row in talk.utterances)
        if options.words and words >= options.words:
            break
    return chosen


def unnamed(rows: Iterable[Utterance]) -> list[Utterance]:
    return [replace(row, speaker=None) for row in rows]


def show(rows: Sequence[dict[str, object]]) -> None:
    def cell(value: object) -> str:
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    print(markdown_table([{key: cell(value) for key, value in row.items()} for row in rows]))
