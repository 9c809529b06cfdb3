"""Decode with sound: it says who is who, and the words settle what it leaves in doubt."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit, softmax

from whoagain.cluster.band import sums_by_share
from whoagain.transcripts.decoded import WITH_SOUND, Decoded
from whoagain.transcripts.whole_file import Search, best_labels

if TYPE_CHECKING:
    from whoagain.cluster.partition import Constraints
    from whoagain.transcripts.evidence import Evidence
    from whoagain.transcripts.sound import Sound

_WORD_WEIGHT = 0.4
_ROUNDS = 2
_TRUST = 0.8
_MAX_SHARE = 0.999


def decode_with_sound(
    evidence: Evidence, sound: Sound, constraints: Constraints, follow_moves: bool
) -> Decoded:
    """`constraints` give an exact count. Too large a cast cannot `follow_moves`."""
    shares = sound.first_shares(constraints)
    if follow_moves:
        posterior = Search(evidence, constraints).refined(shares, _ROUNDS, _WORD_WEIGHT)
        shares, changes = posterior.speakers, posterior.changes
    else:
        by_pairs = sums_by_share(evidence.pair_weights(), shares)
        shares = softmax(sound.log_ratios(shares) + _WORD_WEIGHT * by_pairs, axis=1)
        changes = 1 - (shares * np.roll(shares, 1, axis=0)).sum(axis=1)
    labels = best_labels(shares, changes, constraints)
    own = shares[np.arange(len(labels)), labels].clip(1 - _MAX_SHARE, _MAX_SHARE)
    return Decoded(WITH_SOUND, labels, changes, _TRUST * logit(own)[:, None])
