"""Fit one encoder's files that ship in the package, on the `train` calls of some call tables.

python -m whoagain.lab.voice.shipped CAMPLUSPLUS.onnx|builtin TABLE...
"""

import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from whoagain.arrays import Floats
from whoagain.audio.decoding import SAMPLE_RATE_HZ, TELEPHONE_RATE_HZ
from whoagain.audio.frontend import Segment, scan
from whoagain.audio.vad import FRAME_S
from whoagain.embedding.extractor import MIN_SPEECH_S
from whoagain.embedding.features import telephone_mfcc
from whoagain.embedding.ivector import IvectorEncoder
from whoagain.embedding.models import BUILTIN, SHIPPED_FOLDER, calibration_for
from whoagain.embedding.neural import NeuralEncoder
from whoagain.formats.calls import calls_in_table
from whoagain.lab.voice.calibration import KnownCall, fit_calibration
from whoagain.lab.voice.evaluation import known_calls
from whoagain.lab.voice.ivector import fit_encoder
from whoagain.records import MIX, Embedding

# Each corpus lists its calls as a speaker, a session, and either samples or cepstra.
Corpora = Sequence[Sequence[tuple[str, str, Floats]]]

_SHORTENED_S = (1.2, 2, 3, 5)
_MAX_SPEECH_S = 60
_FRAMES_PER_S = 100
_HELD_OUT_EVERY = 3


def fit_builtin(cepstra: Corpora, folder: Path) -> None:
    """Calibrate on speakers that a trial encoder was not fitted on.

    The weights are fitted only if there are none. No two fits give the same space, so new weights
    would make every stored voiceprint useless.
    """

    def part(held_out: bool) -> Corpora:
        return [[call for call in calls if _is_held_out(call[0]) == held_out] for calls in cepstra]

    def fit(corpora: Corpora) -> IvectorEncoder:
        speakers, _, calls = zip(*(call for calls in corpora for call in calls), strict=True)
        return fit_encoder(calls, speakers)

    embeddings = _known(part(held_out=True), fit(part(held_out=False)).embed_cepstra, _FRAMES_PER_S)
    fit_calibration(embeddings, calibration_for(BUILTIN)).save(folder / "ivector.json")
    if not (weights := folder / "ivector.npz").exists():
        fit(cepstra).save(weights)


def fit_neural(speech: Corpora, model: Path, folder: Path) -> None:
    embeddings = _known(speech, NeuralEncoder(model).embed, SAMPLE_RATE_HZ)
    fit_calibration(embeddings, calibration_for(str(model))).save(folder / "neural.json")


def _is_held_out(speaker: str) -> bool:
    return zlib.crc32(speaker.encode()) % _HELD_OUT_EVERY == 0


def _known(
    corpora: Corpora, embed: Callable[[Floats], Floats], rows_per_s: int
) -> list[list[KnownCall]]:
    def known(speaker: str, session: str, whole: Floats) -> KnownCall:
        frames = round(len(whole) / rows_per_s / FRAME_S)
        ending = whole[-int(_SHORTENED_S[frames % len(_SHORTENED_S)] * rows_per_s) :]
        embeddings = (
            Embedding(embed(each), "", len(each) / rows_per_s) for each in (whole, ending)
        )
        return KnownCall(speaker, session, *embeddings)

    return [[known(*call) for call in calls] for calls in corpora]


def _speech(table: Path) -> Iterator[tuple[str, str, Floats]]:
    sessions = {call.id: row.cells.get("session", "") for call, row in calls_in_table(table)}
    for call, speaker in known_calls(table, "train"):
        recording = call.path and scan(call.path, MIX, most_s=_MAX_SPEECH_S)
        if recording and recording.tracks[0].speech_s >= MIN_SPEECH_S:
            frames = np.flatnonzero(recording.tracks[0].first(_MAX_SPEECH_S).speech)
            _, speech = next(recording.read([Segment(0, frames)], TELEPHONE_RATE_HZ))
            yield speaker, sessions[call.id], speech


def main(model: str, *tables: str | Path) -> None:
    speech = (_speech(Path(table)) for table in tables)
    if model == BUILTIN:
        cepstra = [
            [(who, when, telephone_mfcc(each)) for who, when, each in calls] for calls in speech
        ]
        fit_builtin(cepstra, SHIPPED_FOLDER)
    else:
        fit_neural([list(calls) for calls in speech], Path(model), SHIPPED_FOLDER)


if __name__ == "__main__":
    main(*sys.argv[1:])
