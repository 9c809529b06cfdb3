"""One exchange, with no speakers, as each recogniser and tool writes it."""

import json

from support import srt

TEXT = "Where do you live? In Leeds."
WORDS = [(word, n / 2, n / 2 + 0.4) for n, word in enumerate(TEXT.split())]


def _words(key, unit=1, prefix=""):
    scale = round if unit > 1 else float
    return [
        {key: prefix + w, "start": scale(s * unit), "end": scale(e * unit)} for w, s, e in WORDS
    ]


def _amazon_items():
    for word, start, end in WORDS:
        times = {"start_time": str(start), "end_time": str(end)}
        yield {"type": "pronunciation", "alternatives": [{"content": word.strip("?.")}], **times}
        if word[-1] in "?.":
            yield {"type": "punctuation", "alternatives": [{"content": word[-1]}]}


_SEGMENT = {"id": 0, "start": 0.0, "end": 2.9, "text": f" {TEXT}"}
_TOKENS = [
    {"text": f" {word}", "offsets": {"from": round(start * 1000), "to": round(end * 1000)}}
    for word, start, end in WORDS
]
_JSON = {
    "whisper": {"segments": [_SEGMENT | {"words": _words("word", prefix=" ")}]},
    "whisper-untimed": {"segments": [_SEGMENT]},
    "whisper-timestamped": {"segments": [_SEGMENT | {"words": _words("text")}]},
    "whisperx": {
        "segments": [_SEGMENT | {"words": _words("word")}],
        "word_segments": _words("word"),
    },
    "hosted-whisper": {"segments": [_SEGMENT], "words": _words("word")},
    "transformers": {"chunks": [{"timestamp": [0.0, 2.9], "text": f" {TEXT}"}]},
    "whisper-cpp": {
        "transcription": [{"offsets": {"from": 0, "to": 2900}, "text": TEXT, "tokens": _TOKENS}]
    },
    "amazon": {"results": {"items": list(_amazon_items())}},
    "deepgram": {"results": {"channels": [{"alternatives": [{"words": _words("word")}]}]}},
    "assemblyai": {"words": _words("text", 1000), "utterances": None},
}

# In each of these, one row holds both speakers.
ONE_ROW = {f"{name}.json": json.dumps(root | {"mine": [1]}) for name, root in _JSON.items()} | {
    "talk.srt": srt(TEXT),
    "talk.vtt": f"WEBVTT\n\n00:00.000 --> 00:02.900 line:90%\n<i>{TEXT}</i>\n",
    "whisper.tsv": f"start\tend\ttext\n0\t2900\t{TEXT}\n",
    "block.txt": f"{TEXT}\n",
    "talk.ctm": "".join(f"talk A {start} 0.4 {word}\n" for word, start, _ in WORDS),
    "talk.TextGrid": 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n3\n<exists>\n1\n'
    f'"IntervalTier"\n"text"\n0\n3\n1\n0\n3\n"{TEXT}"\n',
}

OTHERS = {
    "talk.ass": "[Script Info]\n\n[Events]\nFormat: Start, End, Name, Text\n"
    "Dialogue: 0:00:00.00,0:00:02.90,,{\\i1}- Where do you live?\\N- In Leeds.\n",
    "talk.csv": 'Start;End;Text\n0;1,9;"Where do you live?"\n2;2,9;In Leeds.\n',
    "talk.stm": ";; note\ntalk 1 <NA> 0 1.9 <o> Where do you live?\ntalk 1 Andy 2 2.9 In Leeds.\n",
    "talk.rttm": "SPEAKER talk 1 0.0 1.9 <NA> <NA> Jane <NA> <NA>\n",
    "talk.jsonl": json.dumps({"utterances": [{"text": "Where?", "start": 0}, {"text": "Leeds."}]}),
    "talk.seglst.json": json.dumps([{"session_id": "a", "words": TEXT, "start_time": "0.5"}]),
    "analytics.json": json.dumps({"Transcript": [{"Content": TEXT, "BeginOffsetMillis": 0}]}),
}
