import numpy as np
import pytest
from signals import keypad, ringing, sound
from support import CAMPLUSPLUS, SHARED, needs_shared

from whoagain import InputError
from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.audio.vad import FRAME_S, Vad, framed
from whoagain.embedding.neural import NeuralEncoder
from whoagain.records import Embedding
from whoagain.text.model import SHIPPED_MODEL


@pytest.fixture(scope="module")
def speech():
    return sound("mon-0912")


@needs_shared
def test_campplusplus_agrees_with_sherpa_onnx(speech):
    import sherpa_onnx

    # Whole pooling windows of 2 s, since sherpa-onnx's older runtime pads a partial one.
    clip = speech[: 6 * SAMPLE_RATE_HZ]
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(CAMPLUSPLUS))
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    stream = extractor.create_stream()
    stream.accept_waveform(SAMPLE_RATE_HZ, clip)
    stream.input_finished()
    theirs = np.array(extractor.compute(stream))

    assert NeuralEncoder(CAMPLUSPLUS).embed(clip) @ theirs / np.linalg.norm(theirs) > 0.999


def test_another_kind_of_onnx_model_is_refused():
    with pytest.raises(InputError, match="not a 3D-Speaker or WeSpeaker model"):
        NeuralEncoder(SHIPPED_MODEL / "model.onnx")


def test_silence_tones_and_ringing_around_speech_are_dropped(speech):
    before = np.concatenate([ringing(), keypad(), np.zeros(2 * SAMPLE_RATE_HZ, np.float32)])

    found = Vad().is_speech(framed(np.concatenate([before, speech, keypad()])))

    start, end = (
        round(n / SAMPLE_RATE_HZ / FRAME_S) for n in np.cumsum([len(before), len(speech)])
    )
    assert found[start:end].mean() > 0.7
    assert not found[: start - 5].any()
    assert not found[end + 5 :].any()


@pytest.mark.parametrize("seed", range(5))
def test_keys_pressed_right_after_speech_on_a_noisy_line_are_dropped(speech, seed):
    call = np.concatenate([speech[: 5 * SAMPLE_RATE_HZ], keypad()])
    call += np.random.default_rng(seed).normal(0, 0.03, len(call))

    assert not Vad().is_speech(framed(call))[round(5.1 / FRAME_S) :].any()


@needs_shared
def test_hold_music_is_not_speech():
    vad = Vad()
    tunes = sorted((SHARED / "data" / "speech" / "nonspeech").glob("hold_*"))

    assert [vad.is_speech(framed(sound(tune))).sum() * FRAME_S < 1 for tune in tunes] == [True] * 5


def test_a_voiceprint_does_not_show_its_vector():
    assert "0.123" not in repr(Embedding(np.full(4, 0.123), "encoder", 5.0))
