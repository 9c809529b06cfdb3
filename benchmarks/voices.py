"""What the benchmarks of `link` share."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from whoagain import Call
from whoagain.embedding.models import VoiceModel
from whoagain.lab.voice.evaluation import known_calls
from whoagain.linking.options import LinkOptions
from whoagain.linking.pipeline import find_callers
from whoagain.linking.roles import Roles
from whoagain.records import Embedding


def table_arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("table", type=Path, help="A call table with a speaker column.")
    parser.add_argument("--split", default="test")
    parser.add_argument("--voice-model")
    return parser


def calls_and_speakers(options: argparse.Namespace) -> tuple[list[Call], list[str]]:
    """The calls have their recordings and nothing else."""
    known = known_calls(options.table, options.split)
    return [Call(call.id, call.path) for call, _ in known], [speaker for _, speaker in known]


def voiceprints(calls: Sequence[Call], model: VoiceModel) -> dict[int, Embedding]:
    """By place in `calls`, for those that have a voice."""
    found = find_callers(calls, LinkOptions(mono="caller"), model).outcomes
    return {n: each.caller.embedding for n, each in enumerate(found) if isinstance(each, Roles)}
