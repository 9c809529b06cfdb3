"""Write what plain Whisper makes of recordings beside them, with word times and without.

    transcribe.py tiny,base,small RECORDING...

Unlike `whoagain label`, it has no VAD, so its times are as loose as those that users bring.
"""

import json
import sys
from itertools import product
from pathlib import Path

from whoagain.asr.recogniser import Recogniser


def as_json(segment):
    entry = {"start": segment.start, "end": segment.end, "text": segment.text}
    words = [{"word": w.word, "start": w.start, "end": w.end} for w in segment.words or ()]
    return entry | ({"words": words} if words else {})


def main(sizes, *recordings):
    for size, recording, timed in product(sizes.split(","), recordings, (True, False)):
        segments, _ = (
            Recogniser.of(size)
            .load()
            .transcribe(recording, "en", beam_size=1, temperature=0, word_timestamps=timed)
        )
        path = Path(recording).with_suffix(f".{size}{'-words' * timed}.json")
        path.write_text(json.dumps({"language": "en", "segments": [*map(as_json, segments)]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
