"""Where a recogniser's JSON names the speakers a second time: its turns, paragraphs and figures.

Each `update_` function takes the file whose words have their new speakers, and the file as it was.
"""

import logging
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from statistics import fmean
from typing import Any

from whoagain.formats.transcripts.fields import Fields, lists_at, places, value_at
from whoagain.formats.transcripts.words import Json, TimedWord, joined, objects, stated

AMAZON_ITEM = Fields("alternatives.0.content", "start_time", "end_time", speaker="speaker_label")
ASSEMBLYAI_WORD = Fields("text", "start", "end", speaker="speaker", unit_s=1e-3)
DEEPGRAM_WORD = Fields("punctuated_word|word", "start", "end", number="speaker")

_logger = logging.getLogger(__name__)


def amazon_speakers(root: Json) -> Callable[[TimedWord], str | None]:
    """Older files have the speaker only on the segment or the channel that holds a word's time."""
    segments = lists_at(root, "results.speaker_labels.segments|results.speaker_labels.0.segments")
    spans = sorted(
        (start_s or 0.0, end_s or 0.0, AMAZON_ITEM.speaker_of(segment) or "")
        for own in segments
        for segment in own
        for start_s, end_s in [AMAZON_ITEM.times(segment)]
    )
    channels = objects(value_at(root, "results.channel_labels.channels"), "channels")
    channel_at = {
        AMAZON_ITEM.times(item): stated(channel.get("channel_label"))
        for channel in (channels if len(channels) > 1 else [])
        for item in objects(channel.get("items"), "items")
    }

    def speaker_at(word: TimedWord) -> str | None:
        if word.start_s is None:
            return None
        span = bisect_right(spans, word.start_s, key=lambda span: span[0]) - 1
        within = span >= 0 and word.start_s <= spans[span][1]
        return stated(spans[span][2]) if within else channel_at.get((word.start_s, word.end_s))

    return speaker_at


def update_amazon(root: Json, old: Json) -> None:
    results, speaker_at, speaker = root["results"], amazon_speakers(old), None
    items, keys = results["items"], ("start_time", "end_time", "speaker_label")
    words = [*map(AMAZON_ITEM.read, items)]
    for item, word in zip(items, words, strict=True):
        before = speaker if word.start_s is None else None  # punctuation
        item["speaker_label"] = speaker = word.speaker or speaker_at(word) or before
    segments: list[Json] = []
    passages: list[Json] = []
    for _, group in groupby(range(len(items)), key=lambda index: items[index]["speaker_label"]):
        own = list(group)
        timed = [{key: items[n][key] for key in keys} for n in own if items[n].keys() >= {*keys}]
        if timed:
            span = timed[0] | {"end_time": timed[-1]["end_time"]}
            segments.append(span | {"items": timed})
            passages.append(
                {"id": len(passages), "transcript": joined([words[index] for index in own])}
                | span
                | {"items": [items[index].get("id", index) for index in own]}
            )
    earlier = results.get("speaker_labels")
    labels = {"speakers": len({item["speaker_label"] for item in items}), "segments": segments}
    results["speaker_labels"] = (earlier if isinstance(earlier, dict) else {}) | labels
    if "audio_segments" in results:
        results["audio_segments"] = passages


def update_call_analytics(root: Json, old: Json) -> None:
    """Figures such as sentiment cannot be worked out again. Each role's go to the new speaker
    who has most of its words."""
    shared = Counter[tuple[str | None, str | None]]()
    for before, after in zip(old["Transcript"], root["Transcript"], strict=True):
        roles = stated(before.get("ParticipantRole")), stated(after.get("ParticipantRole"))
        shared[roles] += len(before["Content"])
    names: dict[str, str] = {}
    for (role, name), _ in shared.most_common():
        if role and name and role not in names and name not in names.values():
            names[role] = name
    former = {role for role, _ in shared if role}

    def renamed(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        kept = (key for key in value if key in names or key not in former)
        return {names.get(key, key): renamed(value[key]) for key in kept}

    if "Participants" in root:
        listed = {names.get(each.get("ParticipantRole")): each for each in root["Participants"]}
        speakers = dict.fromkeys(name for _, name in shared if name)
        root["Participants"] = [listed.get(s, {}) | {"ParticipantRole": s} for s in speakers]
    for parent, key in places(root, "ConversationCharacteristics"):
        parent[key] = renamed(parent[key])
        if any(role and names.get(role) != name for role, name in shared):
            _logger.warning("%s still has Amazon's figures, from before turns changed speaker", key)


def update_assemblyai(root: Json, _: Json) -> None:
    def utterance(words: list[Json]) -> Json:
        scores = [word["confidence"] for word in words if type(word.get("confidence")) is float]
        return {
            "speaker": words[0].get("speaker"),
            "start": words[0].get("start"),
            "end": words[-1].get("end"),
            "confidence": fmean(scores) if scores else None,
            "text": joined([*map(ASSEMBLYAI_WORD.read, words)]),
            "words": words,
        }

    root["utterances"] = [*map(utterance, _turns(root["words"]))]
    speakers = {word.get("start"): word.get("speaker") for word in root["words"]}
    for sentence in objects(root.get("sentiment_analysis_results"), "sentiment_analysis_results"):
        sentence["speaker"] = speakers.get(sentence.get("start"), sentence.get("speaker"))


def update_deepgram(root: Json, _: Json) -> None:
    results = root["results"]
    readings = [channel["alternatives"][0] for channel in results["channels"]]
    channels = [objects(reading.get("words"), "words") for reading in readings]
    if results.get("utterances"):
        by_key = {_key(word): word for words in channels for word in words}
        split = (_utterances(each, by_key) for each in objects(results["utterances"], "utterances"))
        results["utterances"] = [part for parts in split for part in parts]
    # Each channel has its paragraphs, and with several the file has them all once more.
    for channel, holder in [*enumerate(readings), (0, results)]:
        if old := objects(value_at(holder, "paragraphs.paragraphs"), "paragraphs"):
            split = (_paragraphs(each, channels[each.get("channel", channel)]) for each in old)
            new = [part for parts in split for part in parts]
            holder["paragraphs"] |= {"transcript": _paragraph_text(new), "paragraphs": new}


def _turns(words: list[Json]) -> list[list[Json]]:
    return [list(own) for _, own in groupby(words, key=lambda word: word.get("speaker"))]


def _key(word: Json) -> TimedWord:
    return replace(DEEPGRAM_WORD.read(word), speaker=None)


def _span(words: list[Json], text_key: str) -> Json:
    text = joined([*map(DEEPGRAM_WORD.read, words)])
    return {text_key: text, "start": words[0].get("start"), "end": words[-1].get("end")}


def _utterances(utterance: Json, by_key: dict[TimedWord, Json]) -> Iterator[Json]:
    words = [
        word | {"speaker": by_key.get(_key(word), word).get("speaker")}
        for word in objects(utterance.get("words"), "words")
    ]
    if not words:
        yield utterance
    for own in _turns(words):
        new = utterance | {"words": own, "speaker": own[0]["speaker"]}
        yield new | _span(own, "transcript") if len(own) < len(words) else new


def _paragraphs(paragraph: Json, channel: list[Json]) -> Iterator[Json]:
    """A paragraph has no words, only sentences with times."""

    def middle_s(word: Json) -> float:
        return float(word["start"] + word["end"]) / 2

    first, after = (bisect_right(channel, paragraph[e], key=middle_s) for e in ("start", "end"))
    sentences = objects(paragraph.get("sentences"), "sentences")
    turns = _turns(channel[first:after])
    if len(turns) < 2 or not sentences:
        yield paragraph | ({"speaker": turns[0][0].get("speaker")} if turns else {})
        return
    starts_s = [sentence["start"] for sentence in sentences]
    for words in turns:
        by_sentence = defaultdict(list)
        for word in words:
            by_sentence[max(bisect_right(starts_s, middle_s(word)) - 1, 0)].append(word)
        yield paragraph | {
            "sentences": [sentences[n] | _span(own, "text") for n, own in by_sentence.items()],
            "speaker": words[0].get("speaker"),
            "num_words": len(words),
            "start": words[0]["start"],
            "end": words[-1]["end"],
        }


def _paragraph_text(paragraphs: list[Json]) -> str:
    def lead(paragraph: Json) -> str:
        channel = f"Channel {paragraph['channel']} " if "channel" in paragraph else ""
        speaker = paragraph.get("speaker")
        name = f"Speaker {speaker}" if isinstance(speaker, int) else speaker or ""
        return f"{(channel + name).strip()}: " if channel or name else ""

    texts = []
    for opening, own in groupby(paragraphs, key=lead):
        said = (" ".join(each["text"] for each in p.get("sentences") or []) for p in own)
        texts.append(opening + "\n\n".join(said))
    return "\n" + "\n\n".join(texts)
