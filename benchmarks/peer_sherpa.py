"""Only embed whole calls with sherpa-onnx, a call to each core, as a peer for speed.

    peer_sherpa.py CORES MODEL OUTPUT.npy RECORDING...

It prints the wall and CPU seconds of the work itself, without the start.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import sherpa_onnx
from stopwatch import timed

from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks


def main(cores, model, output, *recordings):
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=model, num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(path):
        stream = extractor.create_stream()
        stream.accept_waveform(SAMPLE_RATE_HZ, np.hstack([*read_blocks(Path(path))]).mean(axis=0))
        stream.input_finished()
        return extractor.compute(stream)

    with ThreadPoolExecutor(int(cores)) as pool:
        vectors, cost = timed(lambda: [*pool.map(embed, recordings)])
    np.save(output, vectors)
    print(cost.wall_s, cost.cpu_s)


if __name__ == "__main__":
    main(*sys.argv[1:])
