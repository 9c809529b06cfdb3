"""Refit the numbers that change answers, and write them into the package.

    python -m whoagain.lab.refit --voice-model FILE --dialogues CORPUS... --recordings FOLDER... \\
        --calls TABLE... --builtin TABLE...

Each kind of data refits its own stages, and may be left out. Only `valid` dialogues and `train`
calls are read, and the recordings must be made from those.
"""

import argparse
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cachetools
import numpy as np
import tomlkit

from whoagain import parameters
from whoagain.arrays import Flags, Floats
from whoagain.audio.frontend import scan
from whoagain.audio.vad import load_vad
from whoagain.diarization.activity import load_segmentation_model
from whoagain.diarization.labeller import Labeller
from whoagain.diarization.labels import SpeakerRange
from whoagain.diarization.side_inputs import SideInputs
from whoagain.diarization.turns import TurnFinder
from whoagain.embedding.models import BUILTIN, VoiceModel, load_voice_model
from whoagain.lab.corpus import read_split
from whoagain.lab.evaluation import score_all
from whoagain.lab.metrics import false_links, is_right, numbered, pair_counts
from whoagain.lab.recorded import Recorded, recorded_in
from whoagain.lab.voice import shipped
from whoagain.lab.voice.evaluation import known_calls
from whoagain.linking.callers import cluster_callers
from whoagain.linking.options import DEFAULT_FALSE_LINK_RATE, LinkOptions
from whoagain.linking.parties import PartyFinder
from whoagain.linking.pipeline import find_callers
from whoagain.linking.roles import Roles
from whoagain.runtime.files import write_bytes
from whoagain.text.model import cached, load_model

Objective = Callable[[], Sequence[float]]
"""A score from 0 to 1 for each item, such as a conversation, under the present parameters."""

_STEPS_IN_RANGE = 4
# A value must win by this much and by two standard errors, or the search would fit noise.
_MIN_GAIN = 0.005
_TALKS_A_CORPUS, _UTTERANCES_A_TALK = 10, 300
_DRAWS_A_TABLE = 8
_SINGLE_VOICES_A_TABLE = 20
_FALSE_LINK_COST = 2.0
_MISCOUNT_COST = 0.1
_GOOD_SHARE, _TOO_SURE_COST = 0.9, 0.5


def search(file: Path, sections: Sequence[str], objective: Objective) -> None:
    """Coordinate ascent over the ranged parameters of each `section` or `section.key`.

    Each gain is saved.
    """
    document = tomlkit.parse(file.read_text("utf-8"))
    best = np.array(objective(), float)
    print(f"{', '.join(sections)}: {best.mean():.4f} on {len(best)} items", flush=True)
    for name, key, (low, high) in _ranges(document, sections):
        section, step = parameters.SECTIONS[name], (high - low) / _STEPS_IN_RANGE
        start = kept = getattr(section, key)
        for direction in (1, -1):
            while kept != (
                tried := type(start)(round(min(max(kept + direction * step, low), high), 3))
            ):
                setattr(section, key, tried)
                gains = (scores := np.array(objective(), float)) - best
                if gains.mean() < max(_MIN_GAIN, 2 * gains.std() / np.sqrt(len(gains))):
                    break
                kept, best = tried, scores
            if kept != start:
                break
        setattr(section, key, kept)
        if kept != start:
            print(f"{name}.{key}: {start} -> {kept}, {best.mean():.4f}", flush=True)
            document[name][key]["value"] = kept
            write_bytes(file, tomlkit.dumps(document).encode())


def _ranges(
    document: tomlkit.TOMLDocument, sections: Sequence[str]
) -> Iterator[tuple[str, str, list[float]]]:
    tables = document.unwrap()
    for name, _, only in (each.partition(".") for each in sections):
        for key, entry in tables[name].items():
            if isinstance(entry, dict) and only in ("", key):
                yield name, key, entry["range"]


def text_objective(corpora: Sequence[Path]) -> Objective:
    """The mean of accuracy and of the F1 of speaker changes, with the count given."""
    talks = [
        replace(talk, utterances=talk.utterances[:_UTTERANCES_A_TALK])
        for corpus in corpora
        for talk in read_split(corpus, "valid")[:_TALKS_A_CORPUS]
    ]
    scored = score_all(talks, load_model())

    def objective() -> list[float]:
        scores = (each.judge(each.decoded(True, timing=True).labels) for each in scored)
        return [(each.accuracy + each.change_f1) / 2 for each in scores]

    return objective


def diarizer_objective(recordings: Sequence[Recorded], model: VoiceModel) -> Objective:
    """By the audio alone: the share of words with the right speaker, and a little for the count."""
    finder = TurnFinder(SpeakerRange(), model, jobs=1)

    def score(recorded: Recorded) -> float:
        found = finder.of_recording(recorded.audio)
        starts_s = [turn.start_s for turn in found.exclusive_turns]
        turns = (np.searchsorted(starts_s, recorded.spans.mean(axis=1)) - 1).clip(0)
        labels = numbered(found.exclusive_turns[turn].speaker for turn in turns)
        miscounted = len(found.speakers) != recorded.speakers.max() + 1
        return float(is_right(recorded.speakers, labels).mean() - _MISCOUNT_COST * miscounted)

    return lambda: [*map(score, recordings)]


def fusion_objective(recordings: Sequence[Recorded], model: VoiceModel) -> Objective:
    """The share of words with the right speaker, in each transcript of each recording."""
    return lambda: [right.mean() for right, _ in _judged(recordings, model)]


def confidence_objective(recordings: Sequence[Recorded], model: VoiceModel) -> Objective:
    """The likelihood of each word's being right or wrong, where a wrong one counts twice.

    A poor transcript that passes for a good one costs more, since nobody would check it.
    """

    def score(right: Flags, stated: Floats) -> float:
        likelihood = np.exp(np.log(np.where(right, stated, (1 - stated) ** 2).clip(1e-6)).mean())
        return float(likelihood - _TOO_SURE_COST * (right.mean() < _GOOD_SHARE < stated.mean()))

    return lambda: [score(*each) for each in _judged(recordings, model)]


def _judged(recordings: Sequence[Recorded], model: VoiceModel) -> Iterator[tuple[Flags, Floats]]:
    for each in recordings:
        side_inputs = SideInputs(each.audio, voice_model=model)
        for file in each.transcripts().values():
            yield each.judged(_labeller().label_file(file, side_inputs=side_inputs).utterances)


@cache
def _labeller() -> Labeller:
    return Labeller(cached(load_model()), threads=1)


def parties_objective(
    several: Sequence[Path], single: Sequence[Path], model: VoiceModel
) -> Objective:
    """Whether each recording is rightly taken for one voice, or for more."""
    finder = PartyFinder(model, "cpu")
    known = [(scan(path), path in several) for path in (*several, *single)]
    return lambda: [finder.has_two_voices(recording) == is_two for recording, is_two in known]


def linking_objective(tables: Sequence[Path], model: VoiceModel) -> Objective:
    """Pairwise F1 less a cost for false links, on random halves of each table's speakers."""
    random, draws = np.random.default_rng(0), []
    for table in tables:
        calls, speakers = zip(*known_calls(table, "train"), strict=True)
        outcomes = find_callers(calls, LinkOptions(mono="caller"), model).outcomes
        pairs = zip(speakers, outcomes, strict=True)
        known = [(who, each.caller.embedding) for who, each in pairs if isinstance(each, Roles)]
        for _ in range(_DRAWS_A_TABLE):
            chosen = {who for who in sorted(set(speakers)) if random.random() < 0.5}
            own = [each for each in known if each[0] in chosen] or known
            draws.append((numbered(who for who, _ in own), [embedding for _, embedding in own]))

    def objective() -> list[float]:
        scores = []
        for true, embeddings in draws:
            found = cluster_callers(embeddings, model.calibration, DEFAULT_FALSE_LINK_RATE)[0]
            cost = _FALSE_LINK_COST * false_links(true, found) / (true.max() + 1)
            scores.append(pair_counts(true, found).f1 - cost)
        return scores

    return objective


def _remember(network: object, method: str) -> None:
    """Keep the network's answers, since most trials leave most of its inputs as they were."""

    def key(samples: Floats) -> bytes:
        return hashlib.sha256(samples.tobytes()).digest()

    setattr(network, method, cachetools.cached({}, key)(getattr(network, method)))


def _cached_model(choice: str) -> VoiceModel:
    model = load_voice_model(choice)
    _remember(model.encoder, "embed")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--voice-model", metavar="FILE", help="CAM++, as ONNX.")
    for name, metavar, refits in (
        ("--dialogues", "CORPUS", "the text decoder"),
        ("--recordings", "FOLDER", "diarization; from benchmarks/dialogues.py"),
        ("--calls", "TABLE", "linking, and the calibration of CAM++"),
        ("--builtin", "TABLE", "the built-in encoder and its calibration"),
    ):
        parser.add_argument(
            name, nargs="+", type=Path, default=[], metavar=metavar, help=f"For {refits}."
        )
    given, file = parser.parse_args(), parameters.FILE
    if not (given.dialogues or given.recordings or given.calls or given.builtin):
        parser.error("give some data to refit on")
    if (given.recordings or given.calls) and not given.voice_model:
        parser.error("--recordings and --calls need --voice-model")

    recordings = [each for folder in given.recordings for each in recorded_in(folder)]
    if given.dialogues:
        search(file, ["profiles", "timing", "decoder"], text_objective(given.dialogues))
    if recordings:
        _remember(load_vad(), "is_speech")
        if segmentation := load_segmentation_model():
            _remember(segmentation, "classes")
        model = _cached_model(given.voice_model)
        search(file, ["speaker_clustering", "diarizer"], diarizer_objective(recordings, model))
        search(file, ["segmentation", "alignment", "fusion"], fusion_objective(recordings, model))
        search(file, ["audio_confidence"], confidence_objective(recordings, model))
    if given.calls:
        objective = linking_objective(given.calls, load_voice_model(given.voice_model))
        search(file, ["normalisation", "linkage"], objective)
        shipped.main(given.voice_model, *given.calls)
    if given.builtin:
        shipped.main(BUILTIN, *given.builtin)
    if recordings and given.calls:
        several = [each.audio for each in recordings]
        single = [
            call.path
            for table in given.calls
            for call, _ in known_calls(table, "train")[:_SINGLE_VOICES_A_TABLE]
            if call.path
        ]
        for section, choice in (
            ("neural_encoder", given.voice_model),
            ("builtin_encoder", BUILTIN),
        ):
            model = _cached_model(choice)
            search(file, [f"{section}.same_voice"], diarizer_objective(recordings, model))
            objective = parties_objective(several, single, model)
            search(file, [f"{section}.distinct_similarity"], objective)


if __name__ == "__main__":
    main()
