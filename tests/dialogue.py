"""Make SYNTHETIC conversations: the example voices, cut to the lengths of what is to be said."""

import json
from functools import cache

import numpy as np
from signals import sound, write

from whoagain import Utterance
from whoagain.audio.decoding import SAMPLE_RATE_HZ
from whoagain.audio.vad import Vad, framed

RECORDINGS = {
    "A": ("mon-0912", "wed-0847", "fri-1122"),
    "B": ("mon-1430", "thu-1618"),
    "C": ("tue-1005",),
}
LETTERS_PER_S = 14

# Neither takes a role, and each sometimes keeps the floor, so the words do not say who is who.
CHAT = [
    ("A", "The ferry was late again this morning."),
    ("A", "We stood on the quay for an hour."),
    ("B", "The buses were no better on our side."),
    ("A", "It has been like that since the spring."),
    ("B", "They took two boats off the route."),
    ("B", "Nobody has said when they come back."),
    ("A", "The council meets about it next week."),
    ("B", "The last meeting went on until midnight."),
    ("A", "Half of the island turned up for it."),
]


@cache
def speech_of(voice):
    frames = framed(np.concatenate([*map(sound, RECORDINGS[voice])]))
    return frames[Vad().is_speech(frames)].ravel()


class Dialogue:
    """`script` has a voice and a text for each row. A negative `gap_s` makes rows overlap."""

    def __init__(self, script, gap_s=0.2, skip_s=0):
        self.rows, start_s = [], 0.3
        for voice, text in script:
            end_s = start_s + 0.2 + len(text) / LETTERS_PER_S
            self.rows.append(Utterance(text, voice, round(start_s, 2), round(end_s, 2)))
            start_s = end_s + gap_s
        self.tracks = {}
        for voice in dict.fromkeys(row.speaker for row in self.rows):
            track = np.zeros(int((end_s + 0.3) * SAMPLE_RATE_HZ), np.float32)
            for row in self.rows:
                if row.speaker == voice:
                    track[int(row.start_s * SAMPLE_RATE_HZ) : int(row.end_s * SAMPLE_RATE_HZ)] = 1
            speech = np.roll(speech_of(voice), -int(skip_s * SAMPLE_RATE_HZ))
            track[track > 0] = np.resize(speech, int(track.sum()))
            self.tracks[voice] = track

    @property
    def mix(self):
        return sum(self.tracks.values())

    @property
    def speakers(self):
        return "".join(row.speaker for row in self.rows)

    def unnamed(self):
        return [Utterance(row.text, None, row.start_s, row.end_s) for row in self.rows]

    def save(self, stem):
        """A recording, and Whisper's JSON with a segment for each row."""
        segments = [{"start": r.start_s, "end": r.end_s, "text": r.text} for r in self.rows]
        audio = write(stem.with_suffix(".wav"), self.mix)
        stem.with_suffix(".json").write_text(json.dumps({"segments": segments}))
        return stem.with_suffix(".json"), audio

    def words(self):
        """Whisper's entry for each word, and the word's speaker."""
        for row in self.rows:
            words = row.text.split()
            shares = np.cumsum([0, *(len(word) + 1 for word in words)]) / (len(row.text) + 1)
            edges = (row.start_s + shares * (row.end_s - row.start_s)).round(2).tolist()
            for word, start_s, end_s in zip(words, edges, edges[1:], strict=False):
                yield {"word": f" {word}", "start": start_s, "end": end_s}, row.speaker


def rttm(turns, recording="talk"):
    return "".join(
        f"SPEAKER {recording} 1 {start_s:.3f} {end_s - start_s:.3f} <NA> <NA> {name} <NA> <NA>\n"
        for name, start_s, end_s in turns
    )
