"""How many people speak."""

import numpy as np

from whoagain.transcripts.scoring import ConversationScores


def estimate_count(scores: ConversationScores) -> int:
    counts = np.array([each.counts for each in scores.windows.values()])
    return 1 + int(counts.mean(axis=0).argmax())
