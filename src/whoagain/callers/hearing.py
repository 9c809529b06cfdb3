"""From calls to the caller's voiceprint in each."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from whoagain.callers.legs import whole_calls
from whoagain.callers.recordings import (
    Progress,
    Recording,
    Skipped,
    distinct,
    recordings_of,
)
from whoagain.callers.roles import CallerVoice, caller_voices
from whoagain.callers.voiceprints import Heard, Listener
from whoagain.errors import InputError
from whoagain.formats.audio import turns_of
from whoagain.records import Call, Voiceprint
from whoagain.signals.pools import dask_workers
from whoagain.signals.runtime import threads

if TYPE_CHECKING:
    from whoagain.callers.options import LinkOptions
    from whoagain.signals.voice.encoders import VoiceModel

_logger = logging.getLogger(__name__)


__all__ = ["CallerVoice", "Hearing", "hear_calls"]


@dataclass(frozen=True)
class Hearing:
    """One of `outcomes` for each row. `legs` has the rows of each whole call, in order of time."""

    outcomes: list[CallerVoice | Skipped]
    legs: list[list[int]]


def hear_calls(
    calls: Sequence[Call], options: LinkOptions, model: VoiceModel, progress: Progress | None = None
) -> Hearing:
    mono = "mixed" if options.agents and options.mono == "auto" else options.mono
    if options.scheduler is None:
        model = model.on(options.device)
    listener = Listener(model, options.ignore, mono, options.device)
    agents = _samples(options.agents, Listener(model))
    recordings = recordings_of(calls, options.channel)
    is_local = options.scheduler is None
    with threads(options.jobs) if is_local else dask_workers(str(options.scheduler)) as pool:
        heard = listener.hear(distinct(recordings), pool, progress)
    _tell_what_was_heard(heard)
    chosen = caller_voices(heard, agents, model.calibration)
    outcomes = [each if isinstance(each, Skipped) else chosen[each] for each in recordings]
    copies = [(recording, copy) for recording, each in heard.items() for copy in each.copies]
    return Hearing(outcomes, whole_calls(calls, recordings, copies))


def _samples(paths: Sequence[Path], listener: Listener) -> dict[Voiceprint, str]:
    """Each agent is named after their file."""
    samples = {}
    for path in paths:
        if not (files := turns_of(path)):
            raise InputError(path, "the folder holds no recordings of agents")
        samples.update({listener.hear_alone(file): file.stem for file in files})
    return samples


def _tell_what_was_heard(heard: Mapping[Recording, Heard]) -> None:
    if copied := sum(each.mono_as_stereo for each in heard.values()):
        _logger.info("stereo files with the same sound on both sides, read as mono: %s", copied)
    if mixed := sum(each.mixed for each in heard.values()):
        _logger.info("mono calls in which the caller was separated from the agent: %s", mixed)
    if prompted := [each.prompts_s for each in heard.values() if each.prompts_s]:
        _logger.info(
            "calls with prompts or announcements, which are left out: %s (%.0f s each on average)",
            len(prompted),
            sum(prompted) / len(prompted),
        )
