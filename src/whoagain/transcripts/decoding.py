"""From evidence to speakers: settle their number, then choose the decoder."""

from dataclasses import replace

import numpy as np

from whoagain.cluster.partition import Constraints
from whoagain.transcripts.counting import (
    estimate_count,
    one_voice_probability,
    sounds_like_dialogue,
)
from whoagain.transcripts.decoded import Decoded
from whoagain.transcripts.evidence import Evidence
from whoagain.transcripts.fusion import decode_with_sound
from whoagain.transcripts.pairs import decode_pairs
from whoagain.transcripts.whole_file import decode_whole_file

# The whole-file decoder holds every pair of speakers for every utterance.
_MAX_PROFILES = 32
_MAX_STATES = 10_000_000
# Within one window, only two speakers say enough for a profile each.
_SHORT_UTTERANCES = 12


def decode(evidence: Evidence, constraints: Constraints) -> Decoded:
    length = evidence.scores.length
    if constraints.most == 1:
        return Decoded.certain(np.zeros(length, int))
    if evidence.sound:
        is_monologue = evidence.sound.may_be_one and not sounds_like_dialogue(evidence)
        heard = 1 if is_monologue else evidence.sound.count
        count = min(max(heard, _fewest(constraints)), constraints.most)
        if count == 1:
            return Decoded.one_speaker(length, one_voice_probability(evidence))
        settled = replace(constraints, fewest=count, most=count)
        return decode_with_sound(evidence, evidence.sound, settled, _has_few_states(length, count))
    if not evidence.scores.reaches_far:
        return decode_pairs(evidence, constraints)
    count = constraints.fewest
    if count < constraints.most:
        count = min(max(estimate_count(evidence), _fewest(constraints)), constraints.most)
    settled = replace(constraints, fewest=count, most=count)
    is_long = len(evidence.scores.windows) > 1 or (count == 2 and length > _SHORT_UTTERANCES)
    if is_long and count > 1 and _has_few_states(length, count):
        return decode_whole_file(evidence, settled)
    return decode_pairs(evidence, settled)


def _fewest(constraints: Constraints) -> int:
    return max(constraints.fewest, 1 + int((constraints.changes > 0).any()))


def _has_few_states(length: int, count: int) -> bool:
    return count <= _MAX_PROFILES and length * count**2 <= _MAX_STATES
