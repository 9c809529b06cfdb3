"""A hidden Markov model over speaker turns: forward-backward posteriors, and Viterbi decoding.

At each utterance the current speaker STAYs, the one before RETURNs, or the turn PASSes to a third.
The odds of a transition depend on the history: which of the last HISTORY_CHANGES boundaries were
changes of speaker, as bits with the latest lowest. A state is (history, speaker, speaker before).
"""

from dataclasses import dataclass

import numpy as np

from whoagain.arrays import Floats, Integers

STAY, RETURN, PASS = range(3)
MOVES = 3
HISTORY_CHANGES = 3
HISTORIES = 2**HISTORY_CHANGES


@dataclass(frozen=True)
class TurnPosterior:
    """speakers: (utterances, speakers); changes: (utterances,), that the speaker is a new one."""

    speakers: Floats
    changes: Floats
    log_likelihood: float


def forward_backward(moves: Floats, fits: Floats, presence: Floats) -> TurnPosterior:
    """The forward-backward algorithm, for two speakers or more.

    moves: (utterances, HISTORIES, MOVES), positive weights
    fits: (utterances, speakers), the likelihood of each utterance under each speaker
    presence: (utterances, speakers), positive; who is likely to be passed the turn
    """
    length, count = fits.shape
    steps = _step_matrices(moves, can_pass=count > 2)
    others = 1 - np.eye(count)
    # [i, a, b]: the presence of everybody but a and b, and that of b entering after a.
    spare = np.maximum((presence[:, None, :] * others) @ others, 1e-12)
    enters = presence[:, None, :] * others

    states = np.zeros((length, HISTORIES, count, count), np.float32)
    scales = np.zeros(length)
    state = np.zeros((HISTORIES, count, count))
    state[0] = others / (count * (count - 1))
    for item in range(length):
        if item:
            moved = (steps[item] @ state.reshape(HISTORIES, -1)).reshape(MOVES, *state.shape)
            if count > 2:
                moved[RETURN] += ((moved[PASS] / spare[item]) @ others) * enters[item]
            state = moved[STAY] + moved[RETURN].swapaxes(1, 2)
        state *= fits[item, :, None]
        scales[item] = state.sum()
        state /= scales[item]
        states[item] = state

    ahead, moved = np.ones(state.shape), np.zeros((MOVES, *state.shape))
    for item in range(length - 1, 0, -1):
        moved[STAY] = ahead * (fits[item, :, None] / scales[item])
        moved[RETURN] = moved[STAY].swapaxes(1, 2)
        if count > 2:
            moved[PASS] = ((moved[RETURN] * enters[item]) @ others) / spare[item]
        ahead = (steps[item].T @ moved.reshape(MOVES * HISTORIES, -1)).reshape(state.shape) * others
        states[item - 1] *= ahead
    changes = states[:, 1::2].sum(axis=(1, 2, 3))
    return TurnPosterior(states.sum(axis=(1, 3)), changes, float(np.log(scales).sum()))


def _step_matrices(moves: Floats, can_pass: bool) -> Floats:
    """(utterances, MOVES * HISTORIES, HISTORIES): from a history, by a move, to a history."""
    steps = np.zeros((len(moves), MOVES, HISTORIES, HISTORIES), np.float32)
    history = np.arange(HISTORIES)
    for move in range(MOVES):
        following = (2 * history + (move != STAY)) % HISTORIES
        made = move if can_pass else min(move, RETURN)
        steps[:, made, following, history] += moves[:, :, move]
    return steps.reshape(len(moves), -1, HISTORIES)


def viterbi(gains: Floats, change_gains: Floats) -> Integers:
    """Viterbi's algorithm. `gains` is (items, labels); `change_gains[i]` is won if i differs."""
    length, count = gains.shape
    differs = 1 - np.eye(count)
    parents = np.zeros((length, count), np.int16)
    totals = gains[0]
    for item in range(1, length):
        options = totals + change_gains[item] * differs
        parents[item] = options.argmax(axis=1)
        totals = options.max(axis=1) + gains[item]
    labels = np.full(length, totals.argmax())
    for item in range(length - 1, 0, -1):
        labels[item - 1] = parents[item, labels[item]]
    return labels
