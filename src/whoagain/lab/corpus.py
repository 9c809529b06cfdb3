"""Conversations with true speakers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from whoagain.errors import InputError, UsageError
from whoagain.formats.source import Source
from whoagain.formats.transcripts.file import TranscriptFile
from whoagain.formats.transcripts.registry import is_transcript
from whoagain.records import Transcript
from whoagain.runtime.files import files_under

_SPLIT_NAMES = {
    "train": ("train",),
    "valid": ("valid", "validation", "val", "dev"),
    "test": ("test", "eval"),
}
_HELD_OUT_EVERY = 10
_MIN_UTTERANCES = 4


@dataclass(frozen=True)
class Corpus:
    """`weight` is the corpus's share of the training windows, relative to the other corpora."""

    name: str
    train: tuple[Transcript, ...]
    valid: tuple[Transcript, ...]
    weight: float = 1.0

    @property
    def acts(self) -> list[str]:
        return sorted({row.act for talk in self.train for row in talk.utterances if row.act})


def load_corpora(paths: Sequence[Path], weights: Sequence[float] | None = None) -> list[Corpus]:
    """Without `weights`, a corpus weighs the square root of its size, so a small one counts."""
    if weights is not None and (
        len(weights) != len(paths) or not all(0 < w < 1e6 for w in weights)
    ):
        raise UsageError(f"--weights needs {len(paths)} positive number(s), one for each corpus")
    corpora: list[Corpus] = []
    for index, path in enumerate(paths):
        train = read_split(path, "train")
        if _split_paths(path, "valid"):
            valid = read_split(path, "valid")
        else:
            train, valid = _hold_out(train, path)
        name = corpus_name(path)
        if any(corpus.name == name for corpus in corpora):
            name = f"{name}-{index + 1}"
        size = sum(len(talk.utterances) for talk in train)
        corpora.append(Corpus(name, train, valid, weights[index] if weights else size**0.5))
    return corpora


def corpus_name(path: Path) -> str:
    return path.resolve().name.split(".")[0]


def read_split(path: Path, split: str) -> tuple[Transcript, ...]:
    """The labelled rows of a file, of a folder's `split`, or of a folder that has no splits."""
    roots = _split_paths(path, split)
    if not roots and any(_split_paths(path, other) for other in _SPLIT_NAMES):
        raise InputError(path, f"it has no {split} split")
    files = [
        file
        for root in roots or [path]
        for file in (
            [each for each in files_under(root) if is_transcript(each)] if root.is_dir() else [root]
        )
    ]
    talks = [
        replace(talk, utterances=tuple(row for row in talk.utterances if row.speaker is not None))
        for file in files
        for talk in TranscriptFile.parse(Source.read(file)).document.transcripts
    ]
    usable = tuple(talk for talk in talks if len(talk.utterances) >= 2)
    if not usable:
        raise InputError(path, "it holds no conversation whose utterances name their speakers")
    return usable


def segments(transcripts: Iterable[Transcript], size: int) -> list[Transcript]:
    """Consecutive pieces of exactly `size` utterances; each remainder is dropped."""
    return [
        Transcript(talk.utterances[start : start + size], f"{talk.id}:{start}")
        for talk in transcripts
        for start in range(0, len(talk.utterances) - size + 1, size)
    ]


def _split_paths(folder: Path, split: str) -> list[Path]:
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in entries if path.name.lower().split(".")[0] in _SPLIT_NAMES[split]]


def _hold_out(
    talks: tuple[Transcript, ...], path: Path
) -> tuple[tuple[Transcript, ...], tuple[Transcript, ...]]:
    """Keep every tenth conversation for validation, or the last fifth of a lone one."""
    if len(talks) > 1:
        rest = tuple(talk for index, talk in enumerate(talks) if index % _HELD_OUT_EVERY)
        return rest, talks[::_HELD_OUT_EVERY]
    rows = talks[0].utterances
    if len(rows) < _MIN_UTTERANCES:
        raise InputError(path, f"{len(rows)} utterances are too few to train on")
    held = max(len(rows) // 5, 2)
    return (Transcript(rows[:-held]),), (Transcript(rows[-held:]),)
