"""What the network is asked to get right in one batch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from whoagain.clustering.hmm import HISTORIES, MOVES, PASS, RETURN, STAY
from whoagain.formats.transcripts.spacing import split_words
from whoagain.lab.metrics import numbered
from whoagain.lab.recipes import Recipe
from whoagain.lab.sampling import Window
from whoagain.lab.text.network import MAX_COUNT, SpeakerNetwork
from whoagain.text.profiles import PROFILE_PRIOR
from whoagain.text.tokens import PADDING, RUN_ON_TOKENS, WindowEncoder

_COUNT_WEIGHT = 0.08
_MOVE_WEIGHT = 0.3
_PROFILE_WEIGHT = 0.5
_SHARE_PRIOR_UTTERANCES = 3
_NO_ACT = -100
_LENGTH_STEP = 4  # a processor compiles its kernels anew for each shape of batch


_INSIDE, _NEW_UTTERANCE, _NEW_SPEAKER = range(3)
_UNKNOWN = -100
_MAX_PIECES = 16


def network_inputs(
    windows: Sequence[Window], encoder: WindowEncoder, device: torch.device
) -> list[Tensor]:
    """Token ids, owners and spans of a batch, padded to its longest."""
    encoded = [
        encoder.encode([encoder.tokenize(row.text) for row in window.utterances])
        for window in windows
    ]

    def stacked(arrays: list[np.ndarray], fill: int) -> Tensor:
        *shape, longest = np.max([array.shape for array in arrays], axis=0)
        batch = np.full((len(arrays), *shape, longest + -longest % _LENGTH_STEP), fill)
        for slot, array in zip(batch, arrays, strict=True):
            slot[..., : array.shape[-1]] = array
        return torch.from_numpy(batch).to(device)

    return [
        stacked([window.token_ids for window in encoded], encoder.layout.sep_id),
        stacked([window.owners for window in encoded], PADDING),
        stacked([window.spans for window in encoded], PADDING),
    ]


def true_speakers(windows: Sequence[Window], device: torch.device) -> Tensor:
    """(batch, utterances): speakers numbered from 0 in order of appearance."""
    rows = []
    for window in windows:
        numbers: dict[str | None, int] = {}
        rows.append([numbers.setdefault(row.speaker, len(numbers)) for row in window.utterances])
    return torch.tensor(rows, device=device)


def speaker_loss(scores: dict[str, Tensor], speakers: Tensor, recipe: Recipe) -> Tensor:
    classes = speakers.clamp(max=MAX_COUNT - 1)
    if "speaker_logits" in scores:
        return cross_entropy(scores["speaker_logits"].float().flatten(0, 1), classes.flatten())

    size = speakers.shape[1]
    earlier, later = torch.triu_indices(size, size, offset=1, device=speakers.device)
    same = (speakers[:, earlier] == speakers[:, later]).float()
    weights = (later - earlier).float() ** -recipe.distance_discount
    logits = scores["pair_logits"][:, earlier, later].float()
    loss = binary_cross_entropy_with_logits(logits, same, weights / weights.mean())
    if "count_logits" in scores:
        loss = loss + _COUNT_WEIGHT * cross_entropy(scores["count_logits"].float(), classes.amax(1))
    return loss


def whole_file_loss(scores: dict[str, Tensor], windows: Sequence[Window]) -> Tensor | float:
    """What only a conversation longer than one window needs."""
    if "move_logits" not in scores:
        return 0.0
    moves = _move_loss(scores["move_logits"], windows)
    profiles = _profile_loss(scores["profiles"], scores["precisions"], windows)
    return _MOVE_WEIGHT * moves + _PROFILE_WEIGHT * profiles


def _move_loss(logits: Tensor, windows: Sequence[Window]) -> Tensor:
    possible = np.zeros((*logits.shape[:2], HISTORIES, MOVES), bool)
    for rows, window in zip(possible, windows, strict=True):
        history, current, other = 0, window.utterances[0].speaker, None
        for row, utterance in zip(rows[1:], window.utterances[1:], strict=True):
            changes = utterance.speaker != current
            if not changes:
                row[history, STAY] = True
            elif other is None:  # whoever spoke before the window began is unknown
                row[history, [RETURN, PASS]] = True
            else:
                row[history, RETURN if utterance.speaker == other else PASS] = True
            if changes:
                current, other = utterance.speaker, current
            history = (2 * history + changes) % HISTORIES
    mask = torch.from_numpy(possible).to(logits.device)
    seen = mask.any(-1)
    return -logits[seen].log_softmax(-1).masked_fill(~mask[seen], -torch.inf).logsumexp(-1).mean()


def _profile_loss(profiles: Tensor, precisions: Tensor, windows: Sequence[Window]) -> Tensor:
    """Name each utterance's speaker from the other windows of its conversation alone."""
    total = torch.zeros((), device=profiles.device)
    for conversation in dict.fromkeys(window.conversation for window in windows):
        members = [i for i, window in enumerate(windows) if window.conversation == conversation]
        if len(members) > 1:
            names = numbered(row.speaker for i in members for row in windows[i].utterances)
            speakers = torch.from_numpy(names).to(profiles.device).view(len(members), -1)
            total = total + _naming_loss(profiles[members], precisions[members], speakers)
    return total / precisions.numel()


def _naming_loss(profiles: Tensor, precisions: Tensor, speakers: Tensor) -> Tensor:
    def elsewhere(by_window: Tensor) -> Tensor:
        return by_window.sum(0) - by_window

    spoke = one_hot(speakers).float().transpose(1, 2)  # (windows, speakers, utterances)
    counts = elsewhere(spoke.sum(2))
    weights = elsewhere(spoke @ precisions[..., None])
    sums = elsewhere(spoke @ (precisions[..., None] * profiles))
    everybody = sums.sum(1, keepdim=True) / (weights.sum(1, keepdim=True) + 1e-3)
    means = (sums + PROFILE_PRIOR * everybody) / (weights + PROFILE_PRIOR)
    distances = (profiles[:, :, None] - means[:, None]).square().sum(-1)
    logits = (counts[:, None] + _SHARE_PRIOR_UTTERANCES).log()
    logits = logits - precisions[..., None] * distances / 2
    logits = logits.masked_fill(counts[:, None] == 0, -torch.inf)
    nameable = counts.gather(1, speakers) > 0
    return cross_entropy(logits[nameable], speakers[nameable], reduction="sum")


def act_loss(network: SpeakerNetwork, vectors: Tensor, windows: Sequence[Window]) -> Tensor:
    """Equation 5 of the paper, averaged over the batch; utterances without an act add nothing."""
    total = torch.zeros((), device=vectors.device)
    for (corpus, acts), head in zip(network.acts.items(), network.act_heads, strict=True):
        numbers: dict[str | None, int] = {act: number for number, act in enumerate(acts)}
        members = [index for index, window in enumerate(windows) if window.corpus == corpus]
        if members:
            rows = [row for index in members for row in windows[index].utterances]
            targets = torch.tensor([numbers.get(row.act, _NO_ACT) for row in rows])
            logits = head(vectors[members].flatten(0, 1)).float()
            total = total + cross_entropy(
                logits, targets.to(logits.device), ignore_index=_NO_ACT, reduction="sum"
            )
    return total / (vectors.shape[0] * vectors.shape[1])


def run_on_batch(
    windows: Sequence[Window], encoder: WindowEncoder, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Token ids and their classes, both (pieces, tokens): the windows end to end, cut evenly."""
    tokens, classes = [encoder.layout.cls_id], [_INSIDE]  # never empty
    for window in windows:
        previous = None
        for row in window.utterances:
            words = encoder.tokenize_run_on(split_words(row.text))
            own = [token for word in words for token in word]
            if own:
                opening = _NEW_UTTERANCE if row.speaker == previous else _NEW_SPEAKER
                classes += [opening if previous else _UNKNOWN] + [_INSIDE] * (len(own) - 1)
                tokens += own
                previous = row.speaker
    size = min(RUN_ON_TOKENS, len(tokens))
    kept = min(len(tokens) // size, _MAX_PIECES) * size
    pieces = np.reshape(tokens[:kept], (-1, size))
    token_ids = np.array([encoder.encode_run_on(piece).token_ids for piece in pieces])
    targets = np.reshape(classes[:kept], (-1, size))
    targets = np.pad(targets, ((0, 0), (1, 1)), constant_values=_UNKNOWN)
    return torch.from_numpy(token_ids).to(device), torch.from_numpy(targets).to(device)


def run_on_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return cross_entropy(logits.float().flatten(0, 1), targets.flatten(), ignore_index=_UNKNOWN)
