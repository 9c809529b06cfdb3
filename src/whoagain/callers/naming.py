"""Name a transcript's speakers from a store, so that one person has one label across files.

Each speaker is stored as a call: a side of the recording, known again by a moment when they speak.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from os import PathLike
from pathlib import Path

from whoagain.callers.memory.memory import Memory
from whoagain.callers.memory.views import StoredCall
from whoagain.callers.options import LinkOptions
from whoagain.callers.recordings import SPEAKER_ID, Skipped, speaker_id
from whoagain.callers.speaker_voices import Speakers, SpeakerVoice, hear_speakers
from whoagain.errors import InputError
from whoagain.formats.urls import located
from whoagain.records import Call
from whoagain.transcripts.result import LabelResult
from whoagain.transcripts.speakers import renamed

# What programs call a speaker whose name they do not know.
_ANONYMOUS = re.compile(r"(channel \d+ )?(speaker|spk|channel|ch|caller)?[ _-]?(\d+|[a-z])", re.I)

_Refs = dict[str, str | Skipped]
"""For each label of a recording, its call in the store."""

_logger = logging.getLogger(__name__)


def name_speakers(
    result: LabelResult,
    *,
    audio: str | PathLike[str],
    store: str | PathLike[str],
    voice_model: str | PathLike[str] | None = None,
) -> LabelResult:
    """Give each speaker the name or the id that their voice has in a store, which remembers them.

    Args:
        result: What `label` answered, for one conversation with times. Real names in it are kept.
        audio: The conversation's recording.
        store: A SQLite file or a PostgreSQL URL, made if need be.
        voice_model: As in `link`. Left out, it is the store's own.

    Raises:
        InputError: The recording, the model or the store cannot be used.
    """
    if len(result.transcripts) > 1:
        raise InputError(audio, f"it cannot hold all {len(result.transcripts)} conversations")
    with Memory(store, create=True) as memory:
        namer = Namer(memory, voice_model)
        speakers = hear_speakers(result.utterances, located(audio), namer.model.encoder)
        (names,) = namer.names([speakers])
    return replace(result, transcripts=renamed(result.transcripts, names))


class Namer:
    """`model` is the store's, and so the one that must hear the speakers."""

    def __init__(self, memory: Memory, voice_model: str | PathLike[str] | None = None) -> None:
        self._memory = memory
        self._options = LinkOptions(voice_model)
        self.model = memory.voice_model(voice_model)
        memory.warn_if_new()

    def names(self, recordings: Sequence[Speakers]) -> list[dict[str, str]]:
        """For each recording, what its labels become. All are stored before any is named."""
        earlier = defaultdict[str, list[StoredCall]](list)
        for row in self._memory.calls():
            if match := SPEAKER_ID.search(row.call.id):
                earlier[match["digest"]].append(row)
        refs = [self._stored(each, earlier[each.digest]) for each in recordings]
        self._memory.relink()
        rows = self._kept_apart(refs)
        given = {each.id: each.name for each in self._memory.callers()}
        return [
            _names(each.recording, own, rows, given)
            for each, own in zip(recordings, refs, strict=True)
        ]

    def _stored(self, speakers: Speakers, earlier: list[StoredCall]) -> _Refs:
        """`earlier` has the recording's stored speakers, and gains the new ones."""
        refs: _Refs = {}
        for label, voice in speakers.voices.items():
            if isinstance(voice, Skipped):
                refs[label] = voice
                continue
            theirs = [row for row in earlier if row.ref not in refs.values()]
            row = _same_speaker(voice, theirs) or self._memory.add(
                Call(
                    speaker_id(speakers.recording, speakers.digest, voice.moment_s),
                    speakers.recording,
                    channel=1 + max((row.call.channel or 0 for row in earlier), default=0),
                ),
                voice.voiceprint,
                self._options,
            )
            if isinstance(row, StoredCall) and row not in earlier:
                earlier.append(row)
            refs[label] = row.ref if isinstance(row, StoredCall) else Skipped(row.note)
        return refs

    def _kept_apart(self, refs: Sequence[_Refs]) -> dict[str, StoredCall]:
        """The store's calls, once no two voices of a recording are one caller by our own guess."""
        pairs = {
            pair
            for own in refs
            for pair in combinations((ref for ref in own.values() if isinstance(ref, str)), 2)
        }
        while True:
            rows = {row.ref: row for row in self._memory.calls()}
            joined = (
                (a, b)
                for a, b in sorted(pairs)
                if a in rows and b in rows and rows[a].caller == rows[b].caller is not None
            )
            if not (pair := next(joined, None)):
                return rows
            pairs.remove(pair)
            decided = (each for each in self._memory.decisions() if not each.undone)
            if not any({*pair} <= {*each.together} for each in decided):
                self._memory.different(*pair)


def _same_speaker(voice: SpeakerVoice, rows: Sequence[StoredCall]) -> StoredCall | None:
    """Labels change with the options and with corrections, but who spoke when does not."""
    moments = [(float(m["moment"]), row) for row in rows if (m := SPEAKER_ID.search(row.call.id))]
    moments.sort(key=lambda each: each[0] != voice.moment_s)
    return next((row for moment_s, row in moments if voice.speaks_at(moment_s)), None)


def _names(
    recording: Path, refs: _Refs, rows: Mapping[str, StoredCall], given: Mapping[str, str | None]
) -> dict[str, str]:
    callers = {}
    for label, ref in refs.items():
        row = None if isinstance(ref, Skipped) else rows.get(ref)
        if row is None or row.caller is None:
            note = ref.note if isinstance(ref, Skipped) else "no longer stored"
            _logger.warning("%s: %s is left out of the store: %s", recording, label, note)
        elif not _ANONYMOUS.fullmatch(label):
            _logger.info("%s: %s is %s in the store", recording, label, row.caller)
        else:
            callers[label] = row.caller
            if row.maybe_caller:
                _logger.warning("%s: %s may be %s", recording, row.caller, row.maybe_caller)
    # Two people with one name go by their ids.
    uses = Counter(label.casefold() for label in refs.keys() - callers.keys())
    uses.update((given.get(id_) or id_).casefold() for id_ in set(callers.values()))
    return {
        label: name if (name := given.get(id_)) and uses[name.casefold()] == 1 else id_
        for label, id_ in callers.items()
    }
