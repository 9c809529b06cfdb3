import numpy as np
import pytest
from support import CALLS, CAMPLUSPLUS, needs_shared

from whoagain import InputError
from whoagain.formats.audio import SAMPLE_RATE_HZ, read_blocks
from whoagain.records import Voiceprint
from whoagain.signals.voice.neural import NeuralEncoder
from whoagain.signals.voice.speech import SpeechFinder
from whoagain.signals.words.model import SHIPPED_MODEL


@pytest.fixture(scope="module")
def speech():
    return np.concatenate(list(read_blocks(CALLS / "mon-0912.wav")))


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


def test_silence_and_a_tone_around_speech_are_dropped(speech):
    tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(5 * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ)
    call = np.concatenate([tone, np.zeros(5 * SAMPLE_RATE_HZ), speech]).astype(np.float32)

    assert 0.7 < len(SpeechFinder().speech([call])) / len(speech) < 1.05


def test_a_voiceprint_does_not_show_its_vector():
    assert "0.123" not in repr(Voiceprint(np.full(4, 0.123), "encoder", 5.0))
