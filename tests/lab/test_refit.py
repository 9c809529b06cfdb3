import shutil
import tomllib

import numpy as np
import pytest
from dialogue import CHAT, Dialogue

from whoagain import parameters
from whoagain.embedding.models import load_voice_model
from whoagain.lab import refit
from whoagain.lab.recorded import Recorded
from whoagain.parameters import DECODER, SPEAKER_CLUSTERING


@pytest.fixture
def file(tmp_path, monkeypatch):
    for section in (DECODER, SPEAKER_CLUSTERING):
        for key, value in vars(section).items():
            monkeypatch.setattr(section, key, value)  # so that it is put back
    return shutil.copy(parameters.FILE, tmp_path / "parameters.toml")


def test_a_clear_gain_is_saved_and_nothing_else_changes(file):
    refit.search(file, ["decoder"], lambda: [DECODER.change_weight / 10] * 5)

    assert DECODER.change_weight == 5.0
    before, after = (path.read_text().splitlines() for path in (parameters.FILE, file))
    assert [new for old, new in zip(before, after, strict=True) if old != new] == [
        "change_weight = { value = 5.0, range = [1.0, 5.0] }"
    ]


def test_noise_is_not_fitted(file):
    start, noise = DECODER.change_weight, np.array([0.3, -0.3, 0.2, -0.1])

    refit.search(file, ["decoder"], lambda: 0.5 + noise * (DECODER.change_weight != start))

    assert DECODER.change_weight == start
    assert file.read_text() == parameters.FILE.read_text()


@pytest.mark.parametrize("make", [refit.diarizer_objective, refit.fusion_objective])
def test_an_audio_objective_sees_a_bad_value(file, tmp_path, make):
    talk = Dialogue(CHAT)
    words, speakers = zip(*talk.words(), strict=True)
    spans = np.array([(each["start"], each["end"]) for each in words])
    texts, truth = [each["word"].strip() for each in words], np.array(speakers) == "B"
    recorded = Recorded(talk.save(tmp_path / "talk")[1], texts, spans, truth.astype(int))
    objective = make([recorded], load_voice_model("builtin"))

    good = min(objective())
    SPEAKER_CLUSTERING.min_speaker_s = 100

    assert max(objective()) < 0.7 < 0.9 < good


def test_every_value_is_within_its_range():
    tables = tomllib.loads(parameters.FILE.read_text()).values()
    ranged = [entry for table in tables for entry in table.values() if isinstance(entry, dict)]

    assert ranged
    assert all(each["range"][0] <= each["value"] <= each["range"][1] for each in ranged)


def test_an_objective_may_be_right_or_wrong(file):
    refit.search(file, ["decoder"], lambda: [DECODER.change_weight < 2.5] * 3)

    assert DECODER.change_weight == 2.0
