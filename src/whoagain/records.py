"""The small vocabulary that every layer shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from whoagain import cells
from whoagain.errors import UsageError

if TYPE_CHECKING:
    from whoagain.arrays import Floats

UNKNOWN = -1
"""In an array of speaker numbers: nobody, or nobody yet."""

_CALL_ANSWERS = (("consent", cells.yes_or_no, False), ("success", cells.outcome, None))


MIX = 0
"""In place of a channel's number: all channels together."""


Progress = Callable[[int, int], None]
"""Called with the units of work done so far, and their total."""


@dataclass(frozen=True, slots=True)
class Utterance:
    """One row of a transcript: a line, a cue or a sentence.

    `confidence` is the estimated probability that `speaker` is right.
    `change_probability` is that of a different speaker than the row before had.
    `spoken` is false for a sound description, which has no speaker.
    `changes_speaker` is what the file's own marks say of that, such as a dash in a cue.
    `word_times_s` has a start and an end for each word of `text.split()`. In Chinese and
    Japanese each character counts as a word, and in Thai each syllable.
    `act` is a dialogue act, which only training reads.
    """

    text: str
    speaker: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    _: KW_ONLY
    confidence: float | None = None
    change_probability: float | None = None
    spoken: bool = True
    changes_speaker: bool | None = None
    word_times_s: tuple[tuple[float, float], ...] | None = field(default=None, repr=False)
    act: str | None = None


@dataclass(frozen=True, slots=True)
class Transcript:
    """One conversation, in the order that it was spoken."""

    utterances: tuple[Utterance, ...]
    id: str = ""

    @property
    def speakers(self) -> tuple[str, ...]:
        """The named speakers, in order of first appearance."""
        names = (utterance.speaker for utterance in self.utterances)
        return tuple(dict.fromkeys(name for name in names if name is not None))


@dataclass(frozen=True, slots=True)
class Directions:
    """The files of what one end of a call `received` and `sent`. `others` hold the same call."""

    received: Path
    sent: Path
    others: tuple[Path, ...] = ()

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.received, self.sent, *self.others)


@dataclass(frozen=True, slots=True)
class Call:
    """A call, with its recording described but not held.

    `path` is a recording, or a folder with one for each turn.
    `consent=False` forbids a voiceprint. It and `success` are read as a call table's cells are,
    so `"no"`, a blank and NaN are no consent.
    `time` is when it began, `number` is the caller's, and `transcript` holds the caller's words.
    `success` is whether the caller got what they rang for.
    `channel` is the caller's channel of the recording, counted from 1.
    `linked_id` is shared by the legs of one call, such as those before and after a transfer.
    `columns` are the user's own, such as a queue or a site, which are only carried along.
    `directions` are found by `link` beside `path`, and are read in its place.
    """

    id: str
    path: Path | None
    consent: bool = True
    _: KW_ONLY
    time: datetime | None = None
    duration_s: float | None = None
    number: str | None = None
    success: bool | None = None
    transcript: str | None = field(default=None, repr=False)
    channel: int | None = None
    linked_id: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    directions: Directions | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        for name, read, if_blank in _CALL_ANSWERS:
            if not isinstance(given := getattr(self, name), bool) and given is not if_blank:
                try:
                    answer = read(str(given))
                except ValueError as error:
                    raise UsageError(f"{name} {error}") from None
                object.__setattr__(self, name, if_blank if answer is None else answer)


@dataclass(frozen=True, slots=True, eq=False)
class Embedding:
    """A voiceprint: a unit vector from `speech_s` of speech, stamped with its encoder."""

    vector: Floats = field(repr=False)  # biometric data, so kept out of logs
    encoder: str
    speech_s: float


@dataclass(frozen=True, slots=True, eq=False)
class Speaker:
    """One party of one recording. Diarization ends with speakers, and linking begins with them.

    `turns` has the start and the end of each run of their speech, in seconds.
    `channel` is counted from 1, or is MIX.
    """

    embedding: Embedding
    channel: int = MIX
    turns: tuple[tuple[float, float], ...] = field(default=(), repr=False)

    @property
    def speech_s(self) -> float:
        """The clean speech that the embedding was made from."""
        return self.embedding.speech_s


@dataclass(frozen=True)
class Skipped:
    """Why a call or a speaker has no embedding. `failed` means that the file cannot be read."""

    note: str
    failed: bool = False
