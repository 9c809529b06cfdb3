"""Name a transcript's speakers from a store, so that one person has one label across files.

Each speaker is stored as a call: a side of the recording, known again by a moment when they speak.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from os import PathLike
from pathlib import Path

from whoagain.diarization.labels import ANONYMOUS
from whoagain.linking.calls import SPEAKER_ID, speaker_id
from whoagain.linking.options import LinkOptions
from whoagain.records import Call, Skipped, Speaker
from whoagain.store.enrolment import Enrolment
from whoagain.store.queries import StoredCall
from whoagain.store.store import Store

_Refs = dict[str, str | Skipped]
"""For each label of a recording, its call in the store."""


_logger = logging.getLogger(__name__)


class Namer:
    """`model` is the store's, and so the one that must embed the speakers."""

    def __init__(self, store: Store, voice_model: str | PathLike[str] | None = None) -> None:
        self._store = store
        self._options = LinkOptions(voice_model)
        self.model = store.voice_model(voice_model)
        store.warn_if_new()

    def names(self, recordings: Sequence[Enrolment]) -> list[dict[str, str]]:
        """For each recording, what its labels become. All are stored before any is named."""
        earlier = defaultdict[str, list[StoredCall]](list)
        for row in self._store.calls():
            if match := SPEAKER_ID.search(row.call.id):
                earlier[match["digest"]].append(row)
        refs = [self._stored(each, earlier[each.digest]) for each in recordings]
        self._store.relink()
        rows = self._kept_apart(refs)
        given = {each.id: each.name for each in self._store.callers()}
        return [
            _names(each.recording, own, rows, given)
            for each, own in zip(recordings, refs, strict=True)
        ]

    def _stored(self, enrolment: Enrolment, earlier: list[StoredCall]) -> _Refs:
        """`earlier` has the recording's stored speakers, and gains the new ones."""
        refs: _Refs = {}
        for label, speaker in enrolment.speakers.items():
            if isinstance(speaker, Skipped):
                refs[label] = speaker
                continue
            theirs = [row for row in earlier if row.ref not in refs.values()]
            row = _same_speaker(speaker, theirs) or self._store.add(
                Call(
                    speaker_id(enrolment.recording, enrolment.digest, _moment_s(speaker)),
                    enrolment.recording,
                    channel=1 + max((row.call.channel or 0 for row in earlier), default=0),
                ),
                speaker.embedding,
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
            rows = {row.ref: row for row in self._store.calls()}
            joined = (
                (a, b)
                for a, b in sorted(pairs)
                if a in rows and b in rows and rows[a].caller == rows[b].caller is not None
            )
            if not (pair := next(joined, None)):
                return rows
            pairs.remove(pair)
            decided = (each for each in self._store.decisions() if not each.undone)
            if not any({*pair} <= {*each.together} for each in decided):
                self._store.different(*pair)


def _same_speaker(speaker: Speaker, rows: Sequence[StoredCall]) -> StoredCall | None:
    """Labels change with the options and with corrections, but who spoke when does not."""
    moments = [(float(m["moment"]), row) for row in rows if (m := SPEAKER_ID.search(row.call.id))]
    moments.sort(key=lambda each: each[0] != _moment_s(speaker))
    return next((row for at, row in moments if any(a <= at <= b for a, b in speaker.turns)), None)


def _moment_s(speaker: Speaker) -> float:
    """A time at which they plainly speak."""
    return round(sum(max(speaker.turns, key=lambda turn: turn[1] - turn[0])) / 2, 1)


def _names(
    recording: Path, refs: _Refs, rows: Mapping[str, StoredCall], given: Mapping[str, str | None]
) -> dict[str, str]:
    callers = {}
    for label, ref in refs.items():
        row = None if isinstance(ref, Skipped) else rows.get(ref)
        if row is None or row.caller is None:
            note = ref.note if isinstance(ref, Skipped) else "no longer stored"
            _logger.warning("%s: %s is left out of the store: %s", recording, label, note)
        elif not ANONYMOUS.fullmatch(label):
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
