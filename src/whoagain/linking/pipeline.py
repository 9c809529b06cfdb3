"""Our method, from calls to callers."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from whoagain.audio.decoding import turns_of
from whoagain.embedding.models import load_voice_model
from whoagain.errors import InputError
from whoagain.linking.callers import cluster_callers
from whoagain.linking.calls import (
    Recording,
    distinct,
    joined,
    recordings_of,
    speaking_legs,
    whole_calls,
)
from whoagain.linking.options import LinkOptions
from whoagain.linking.parties import Heard, Listener
from whoagain.linking.result import Linking, Voiced, rows_of
from whoagain.linking.roles import CallerVoice, caller_voices
from whoagain.linking.verdicts import verdicts
from whoagain.records import Call, Embedding, Progress, Skipped
from whoagain.runtime.executors import dask_workers, threads

if TYPE_CHECKING:
    from whoagain.embedding.models import VoiceModel


_logger = logging.getLogger(__name__)


def link_calls(
    calls: Sequence[Call], options: LinkOptions, progress: Progress | None = None
) -> Linking:
    model = load_voice_model(options.voice_model)
    hearing = hear_calls(calls, options, model, progress)
    outcomes, legs = hearing.outcomes, hearing.legs
    voices = {row: each for row, each in enumerate(outcomes) if isinstance(each, CallerVoice)}
    spoken_in = speaking_legs(legs, {row: each.embedding.speech_s for row, each in voices.items()})
    described = [
        each
        if isinstance(each, Skipped)
        else Voiced(each.embedding.speech_s, each.channel, each.agent, each.turns)
        for each in outcomes
    ]
    if not spoken_in:
        return Linking(rows_of(calls, described, legs, {}), model.name)

    embeddings = [voices[row].embedding for row in spoken_in]
    context = [joined([calls[row] for row in own]) for own in spoken_in.values()]
    groups, evidence = cluster_callers(
        embeddings,
        model.calibration,
        options.false_link_rate,
        () if options.voice_only else context,
    )
    found = dict(zip(spoken_in, verdicts(groups, evidence), strict=True))
    return Linking(rows_of(calls, described, legs, found), model.name, [*found], evidence.total)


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


def _samples(paths: Sequence[Path], listener: Listener) -> dict[Embedding, str]:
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
