"""The JSON of hosted recognisers, and of podcasts. Each was checked against the source named."""

from dataclasses import replace
from statistics import median
from string import ascii_uppercase
from typing import Any

from whoagain.formats.transcripts import summaries
from whoagain.formats.transcripts.dialect import Dialect
from whoagain.formats.transcripts.fields import Fields, lists_at, places, value_at
from whoagain.formats.transcripts.whisper import from_zero, speaker_name


def _letters(number: int) -> str:
    """A to Z, then AA."""
    earlier, last = divmod(number - 1, len(ascii_uppercase))
    return (_letters(earlier) if earlier else "") + ascii_uppercase[last]


def _has_no_segments(root: Any) -> bool:
    return not any(places(root, "segments.0|chunks.0"))


# Amazon Transcribe's developer guide
_AMAZON = Dialect(
    "Amazon Transcribe",
    lambda number: f"spk_{number - 1}",
    words="results.items",
    word=summaries.AMAZON_ITEM,
    speaker_at=summaries.amazon_speakers,
    finish=summaries.update_amazon,
)
_CALL_ANALYTICS = Dialect(
    "Amazon Call Analytics",
    "SPEAKER_{}".format,
    segments="Transcript",
    segment=Fields("Content", "BeginOffsetMillis", "EndOffsetMillis", speaker="ParticipantRole"),
    words="Items",
    word=Fields("Content", "BeginOffsetMillis", "EndOffsetMillis"),
    can_split=False,  # its analyses refer to whole turns
    finish=summaries.update_call_analytics,
)

# The assemblyai package. Whole milliseconds tell it from others who list words by the same keys.
_ASSEMBLYAI = Dialect(
    "AssemblyAI",
    _letters,
    words="words",
    word=summaries.ASSEMBLYAI_WORD,
    fits=lambda root: (
        _has_no_segments(root)
        and type(value_at(root, "words.0.end")) is int
        and "type" not in root["words"][0]
    ),
    finish=summaries.update_assemblyai,
)

# The azure-ai-transcription package, and the guide to batch transcription
_AZURE_TIMES = Fields(
    start="offsetInTicks|offsetMilliseconds|offset",
    duration="durationInTicks|durationMilliseconds|duration",
    unit_s=1e-3,
)
_AZURE = Dialect(
    "Azure",
    str,
    segments="phrases|recognizedPhrases",
    segment=replace(_AZURE_TIMES, text="text|nBest.0.display", number="speaker", channel="channel"),
    words="words|nBest.0.displayWords|nBest.0.words",
    word=replace(_AZURE_TIMES, text="text|displayText|word"),
    undivided="nBest.*.lexical|nBest.*.itn|nBest.*.maskedITN",
)

# The deepgram-sdk package
_DEEPGRAM = Dialect(
    "Deepgram",
    from_zero,
    words="results.channels.*.alternatives.0.words",
    word=summaries.DEEPGRAM_WORD,
    finish=summaries.update_deepgram,
)

# The elevenlabs package
_ELEVENLABS = Dialect(
    "ElevenLabs",
    lambda number: f"speaker_{number - 1}",
    words="words|transcripts.*.words",
    word=Fields("text", "start", "end", speaker="speaker_id", channel="channel_index"),
    fits=lambda root: any(places(root, "words.0.type|words.0.speaker_id|transcripts")),
)

# The google-cloud-speech package, versions 1 and 2
_GOOGLE = Dialect(
    "Google",
    str,
    segments="results.*.inlineResult.transcript.results|results.*.transcript.results|results"
    "|response.results",
    segment=Fields(
        "alternatives.0.transcript",
        end="resultEndTime|resultEndOffset|result_end_time|result_end_offset",
        channel="channelTag|channel_tag",
    ),
    words="alternatives.0.words",
    word=Fields(
        "word",
        "startTime|start_time",
        "endTime|end_time",
        speaker="speakerLabel|speaker_label",
        number="speakerTag|speaker_tag",
        nobody="0",
    ),
)
_GOOGLE_2 = replace(
    _GOOGLE,
    word=Fields(
        "word",
        "startOffset|start_offset",
        "endOffset|end_offset",
        speaker="speakerLabel|speaker_label",
    ),
    fits=lambda root: any(
        any(places(own, "*.alternatives.0.words.0.endOffset|*.alternatives.0.words.0.end_offset"))
        for own in lists_at(root, _GOOGLE.segments)
    ),
)


def _repeats_all_words(root: Any) -> bool:
    """Asked for speakers, version 1 lists all the words again in its last result."""
    results = value_at(root, "results|response.results")
    first = next(places(results, "*.alternatives.0.words.0"), None)
    last = value_at(results, "-1.alternatives.0.words")
    keys = ("word", "startTime", "start_time", "endTime", "end_time")
    return bool(
        first
        and first[0] is not last
        and all(value_at(first[0][0], key) == value_at(last[0], key) for key in keys)
        and _GOOGLE.word.speaker_of(last[0])
    )


_GOOGLE_DIARIZED = Dialect(
    "Google",
    str,
    words="results.-1.alternatives.0.words|response.results.-1.alternatives.0.words",
    word=_GOOGLE.word,
    fits=_repeats_all_words,
)

# The transcript specification of the podcast namespace. A segment may be a single word.
_PODCAST = Dialect(
    "Podcasting 2.0",
    "Speaker {}".format,
    segments="segments",
    segment=Fields("body", "startTime", "endTime", speaker="speaker"),
)
_PODCAST_WORDS = replace(
    _PODCAST,
    segments="",
    segment=Fields(),
    words="segments",
    word=_PODCAST.segment,
    fits=lambda root: (
        median(len(str(s.get("body")).split()) for s in root["segments"]) == 1
        and median(len(str(s.get("body"))) for s in root["segments"]) < 7
    ),
)

# The rev_ai package
_REV = Dialect(
    "Rev",
    from_zero,
    segments="monologues",
    segment=Fields(speaker="speaker_info.display_name", number="speaker|speaker_info.id"),
    words="elements",
    word=Fields("value", "ts", "end_ts"),
)

# The speechmatics-batch package
_SPEECHMATICS = Dialect(
    "Speechmatics",
    "S{}".format,
    words="results",
    word=Fields(
        "alternatives.0.content",
        "start_time",
        "end_time",
        speaker="alternatives.0.speaker",
        nobody="UU",
        channel="channel",
    ),
)

# Anybody's bare list of words, such as that of hosted Whisper when it is asked for no segments
_WORD_LIST = Dialect(
    "word list",
    speaker_name,
    words="words|result",
    word=Fields("word|text", "start", "end", speaker="speaker"),
    fits=_has_no_segments,
)

# In the order in which they are asked whether a file is theirs.
HOSTED = tuple(
    each.format
    for each in (
        *(_AMAZON, _CALL_ANALYTICS, _ASSEMBLYAI, _AZURE, _DEEPGRAM, _ELEVENLABS),
        *(_GOOGLE_DIARIZED, _GOOGLE_2, _GOOGLE, _PODCAST_WORDS, _PODCAST, _REV, _SPEECHMATICS),
        _WORD_LIST,
    )
)
