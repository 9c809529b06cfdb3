"""From calls to the caller's voiceprint in each."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from whoagain.callers.grouping import adapted_evidence
from whoagain.callers.legs import whole_calls
from whoagain.callers.recordings import (
    Progress,
    Recording,
    Skipped,
    distinct,
    recordings_of,
    threads,
)
from whoagain.callers.sides import callers_sides
from whoagain.callers.voiceprints import Heard, Listener
from whoagain.records import Call, Utterance, Voiceprint

if TYPE_CHECKING:
    from whoagain.callers.options import LinkOptions
    from whoagain.signals.voice.comparison import Calibration
    from whoagain.signals.voice.encoders import VoiceModel

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallerVoice:
    """`turns` say when the caller and the agent speak, in a call that has both."""

    channel: int
    voiceprint: Voiceprint
    agent: str | None = None
    turns: tuple[Utterance, ...] = ()


@dataclass(frozen=True)
class Hearing:
    """One of `outcomes` for each row. `legs` has the rows of each whole call, in order of time."""

    outcomes: list[CallerVoice | Skipped]
    legs: list[list[int]]


def hear_calls(
    calls: Sequence[Call], options: LinkOptions, model: VoiceModel, progress: Progress | None = None
) -> Hearing:
    listener = Listener(model.encoder, options.ignore)
    recordings = recordings_of(calls, options.channel)
    with threads(options.jobs) as pool:
        heard = listener.hear(distinct(recordings), pool, progress)
    _tell_what_was_heard(heard)
    chosen = _caller_voices(heard, model.calibration)
    outcomes = [each if isinstance(each, Skipped) else chosen[each] for each in recordings]
    copies = [(recording, copy) for recording, each in heard.items() for copy in each.copies]
    return Hearing(outcomes, whole_calls(calls, recordings, copies))


def _caller_voices(
    heard: Mapping[Recording, Heard], calibration: Calibration
) -> dict[Recording, CallerVoice | Skipped]:
    voices = {
        recording: {side: each for side, each in own.voices.items() if isinstance(each, Voiceprint)}
        for recording, own in heard.items()
    }
    channels = {recording: next(iter(sides), None) for recording, sides in voices.items()}
    stereo = {key: sides for key, sides in voices.items() if sides and len(heard[key].voices) > 1}
    if stereo:
        channels.update(zip(stereo, _infer_sides([*stereo.values()], calibration), strict=True))

    def outcome(recording: Recording) -> CallerVoice | Skipped:
        if (channel := channels[recording]) is not None:
            return CallerVoice(channel, voices[recording][channel])
        if voices[recording]:
            return Skipped("only the agent speaks")
        return next(each for each in heard[recording].voices.values() if isinstance(each, Skipped))

    return {recording: outcome(recording) for recording in heard}


def _infer_sides(
    calls: Sequence[Mapping[int, Voiceprint]], calibration: Calibration
) -> list[int | None]:
    prints = [voiceprint for sides in calls for voiceprint in sides.values()]
    numbers = iter(adapted_evidence(prints, calibration)[1].tolist())
    found = callers_sides([{channel: next(numbers) for channel in sides} for sides in calls])
    if found.guessed:
        _logger.warning(
            "No voice recurs enough to show which channel is the agent's, so the left is taken "
            "for the caller's. Name it with --channel."
        )
    else:
        counts = Counter(found.channels)
        _logger.info("stereo calls with the caller left: %s, right: %s", counts[1], counts[2])
    return found.channels


def _tell_what_was_heard(heard: Mapping[Recording, Heard]) -> None:
    if copied := sum(each.mono_as_stereo for each in heard.values()):
        _logger.info("stereo files with the same sound on both sides, read as mono: %s", copied)
    if prompted := [each.prompts_s for each in heard.values() if each.prompts_s]:
        _logger.info(
            "calls with prompts or announcements, which are left out: %s (%.0f s each on average)",
            len(prompted),
            sum(prompted) / len(prompted),
        )
