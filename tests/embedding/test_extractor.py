from dataclasses import replace

import numpy as np
from signals import seconds, sound, tone, write

from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.audio.frontend import Segment, scan
from whoagain.embedding.extractor import Extractor
from whoagain.embedding.models import load_voice_model


class ShareAboveTheTelephoneBand:
    stamp = "share"

    def embed(self, speech):
        powers = np.abs(np.fft.rfft(speech)) ** 2
        is_above = np.fft.rfftfreq(len(speech), 1 / SAMPLE_RATE_HZ) > 4000
        return powers[is_above].sum() / powers.sum()


def test_only_embeddings_for_other_recordings_are_cut_to_the_telephone_band(tmp_path):
    wide = seconds(sound("mon-0912"), 0, 3) + tone(3, 6000)
    recording = scan(write(tmp_path / "wide.wav", wide, rate_hz=SAMPLE_RATE_HZ))
    model = replace(load_voice_model("builtin"), encoder=ShareAboveTheTelephoneBand())
    extractor, speech = Extractor(model), [Segment(0, np.arange(80))]

    assert extractor.voiceprints(recording, speech)[0].vector < 1e-3
    assert extractor.segments(recording, speech)[0].vector > 0.3
