"""Diarize with sherpa-onnx, as a peer.

peer_diarizer.py CORES SEGMENTATION_MODEL VOICE_MODEL OUTPUT.rttm COUNT=RECORDING...
"""

import sys
from pathlib import Path

import numpy as np
import sherpa_onnx as sherpa

from whoagain.audio.decoding import SAMPLE_RATE_HZ, read_blocks


def main(cores, segmentation, voice, output, *counted):
    config = sherpa.OfflineSpeakerDiarizationConfig(
        sherpa.OfflineSpeakerSegmentationModelConfig(
            sherpa.OfflineSpeakerSegmentationPyannoteModelConfig(segmentation),
            num_threads=int(cores),
        ),
        sherpa.SpeakerEmbeddingExtractorConfig(voice, num_threads=int(cores)),
        sherpa.FastClusteringConfig(),
    )
    diarizer, lines = sherpa.OfflineSpeakerDiarization(config), []
    for count, path in (each.split("=", 1) for each in counted):
        config.clustering = sherpa.FastClusteringConfig(num_clusters=int(count))
        diarizer.set_config(config)
        samples = np.hstack([*read_blocks(Path(path), SAMPLE_RATE_HZ)]).mean(axis=0)
        lines += [
            f"SPEAKER {Path(path).stem} 1 {turn.start:.3f} {turn.end - turn.start:.3f} "
            f"<NA> <NA> {turn.speaker} <NA> <NA>\n"
            for turn in diarizer.process(samples).sort_by_start_time()
        ]
    Path(output).write_text("".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
