import numpy as np
import pytest
from signals import sound
from support import CAMPLUSPLUS, needs_shared

from whoagain import InputError
from whoagain.audio.decoding import SAMPLE_RATE_HZ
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


def test_an_embedding_does_not_show_its_vector():
    assert "0.123" not in repr(Embedding(np.full(4, 0.123), "encoder", 5.0))
