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


def _ms(start, end):
    offset, duration = round(start * 1000), round((end - start) * 1000)
    return {"offsetMilliseconds": offset, "durationMilliseconds": duration}


def _ticks(start, end):
    offset, duration = round(start * 1e7), round((end - start) * 1e7)
    iso = {"offset": f"PT{start}S", "duration": f"PT{duration / 1e7}S"}
    return iso | {"offsetInTicks": offset, "durationInTicks": duration}


def _google(start_key, end_key):
    words = [{start_key: f"{s}s", end_key: f"{e}s", "word": w} for w, s, e in WORDS]
    return {"results": [{"alternatives": [{"transcript": TEXT, "words": words}]}, {}]}


def _elevenlabs_words():
    for word, start, end in WORDS:
        yield {"text": word, "start": start, "end": end, "type": "word", "logprob": 0}
        yield {"text": " ", "start": end, "end": start + 0.5, "type": "spacing", "logprob": 0}


def _rev_elements():
    for word, start, end in WORDS:
        yield {"type": "text", "value": word.strip("?."), "ts": start, "end_ts": end}
        yield from ({"type": "punct", "value": mark} for mark in word[-1] + " " if mark in "?. ")


def _speechmatics_results():
    for word, start, end in WORDS:
        for kind, text, at in (("word", word.strip("?."), start), ("punctuation", word[-1], end)):
            if kind == "word" or text in "?.":
                best = {"content": text, "confidence": 1.0, "language": "en", "speaker": "UU"}
                yield {"type": kind, "start_time": at, "end_time": end, "alternatives": [best]}


_AZURE_WORDS = [{"text": word, **_ms(*times)} for word, *times in WORDS]
_AZURE_BEST = {
    "display": TEXT,
    "lexical": "where do you live in leeds",
    "displayWords": [{"displayText": word, **_ticks(*times)} for word, *times in WORDS],
}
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
    "word-list": {"words": _words("word")},
    "own-keys": {"segments": [{"start_time": 0, "end_time": 2.9, "text": TEXT}]},
    "elevenlabs": {"text": TEXT, "words": list(_elevenlabs_words())},
    "google": _google("startTime", "endTime"),
    "google-2": _google("startOffset", "endOffset"),
    "google-untimed": {"results": [{"alternatives": [{"transcript": TEXT}]}]},
    "azure": {"phrases": [{**_ms(0, 2.9), "text": TEXT, "words": _AZURE_WORDS, "confidence": 1}]},
    "azure-batch": {
        "recognizedPhrases": [{**_ticks(0, 2.9), "channel": 0, "nBest": [_AZURE_BEST]}]
    },
    "rev": {"monologues": [{"speaker": None, "elements": list(_rev_elements())}]},
    "speechmatics": {"format": "2.9", "results": list(_speechmatics_results())},
    "podcast": {"segments": [{"startTime": 0, "endTime": 2.9, "body": TEXT}]},
    "podcast-words": {"segments": [{"startTime": s, "endTime": e, "body": w} for w, s, e in WORDS]},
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

EAF = f"""<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT FORMAT="3.0" VERSION="3.0">
    <HEADER><PROPERTY NAME="lastUsedAnnotationId">1</PROPERTY></HEADER>
    <TIME_ORDER>
        <TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="0"/>
        <TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="2900"/>
    </TIME_ORDER>
    <TIER LINGUISTIC_TYPE_REF="lt" TIER_ID="default"><ANNOTATION>
        <ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
        <ANNOTATION_VALUE>{TEXT}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>
    </ANNOTATION></TIER>
    <LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="lt" TIME_ALIGNABLE="true"/>
</ANNOTATION_DOCUMENT>
"""
ONE_ROW["talk.eaf"] = EAF

OTHERS = {
    "talk.cha": "@UTF8\n@Begin\n@Participants:\tINV Investigator, UNK Unidentified\n"
    "@ID:\teng|talk|INV|||||Investigator|||\n*INV:\tWhere do you\n\tlive ? \x150_1900\x15\n"
    "%com:\tquietly\n*UNK:\tIn Leeds . \x152000_2900\x15\n@End\n",
    "export.txt": "Ann  0:00\nWhere do you live?\n\nUnknown Speaker  0:02\nIn Leeds. I do.\n",
    "talk.ass": "[Script Info]\n\n[Events]\nFormat: Start, End, Name, Text\n"
    "Dialogue: 0:00:00.00,0:00:02.90,,{\\i1}- Where do you live?\\N- In Leeds.\n",
    "talk.csv": 'Start;End;Text\n0;1,9;"Where do you live?"\n2;2,9;In Leeds.\n',
    "talk.stm": ";; note\ntalk 1 <NA> 0 1.9 <o> Where do you live?\ntalk 1 Andy 2 2.9 In Leeds.\n",
    "talk.rttm": "SPEAKER talk 1 0.0 1.9 <NA> <NA> Jane <NA> <NA>\n",
    "talk.jsonl": json.dumps({"utterances": [{"text": "Where?", "start": 0}, {"text": "Leeds."}]}),
    "talk.seglst.json": json.dumps([{"session_id": "a", "words": TEXT, "start_time": "0.5"}]),
    "analytics.json": json.dumps({"Transcript": [{"Content": TEXT, "BeginOffsetMillis": 0}]}),
}
