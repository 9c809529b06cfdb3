"""The text paper's pipeline, as a peer for speed: BERT-base in PyTorch, and spectral clustering.

Its weights are RANDOM, since the paper's are not published. The arithmetic is the same, so it can
be timed, but its labels mean nothing. Windows of like length are batched, which is in its favour.
"""

import time

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import BertConfig, BertModel

from whoagain.baselines.text_paper import decode_as_paper
from whoagain.clustering.partition import Constraints
from whoagain.lab.recipes import PAPER
from whoagain.lab.text.network import SpeakerNetwork
from whoagain.runtime.executors import usable_cores
from whoagain.text.model import SHIPPED_MODEL, WindowScores, load_tokenizer
from whoagain.text.tokens import PADDING, Layout, WindowEncoder
from whoagain.text.windows import ConversationScores, window_starts

WINDOW = 10
BATCH = 8
SPEAKERS = 2  # random scores would give one, and so skip the clustering


class PaperPipeline:
    """`network_s` is the CPU time that the network took in the last `label`."""

    def __init__(self):
        torch.manual_seed(0)
        torch.set_num_threads(usable_cores())
        self._network = SpeakerNetwork(BertModel(BertConfig()), PAPER, {}).eval()
        tokenizer = load_tokenizer(SHIPPED_MODEL)  # it has BERT's vocabulary
        marks = map(tokenizer.token_to_id, ("[CLS]", "[SEP]"))
        layout = Layout(*marks, PAPER.max_utterance_tokens, PAPER.max_window_tokens)
        self._encoder = WindowEncoder(tokenizer, layout)

    def label(self, talks):
        tokens = [[self._encoder.tokenize(row.text) for row in talk.utterances] for talk in talks]
        windows = {
            (number, start): self._encoder.encode(rows[start : start + WINDOW])
            for number, rows in enumerate(tokens)
            for start in window_starts(len(rows), WINDOW)
        }
        keys, same = sorted(windows, key=lambda key: len(windows[key].token_ids)), {}
        began = time.process_time()
        for first in range(0, len(keys), BATCH):
            batch = keys[first : first + BATCH]
            same.update(zip(batch, self._score([windows[key] for key in batch]), strict=True))
        self.network_s = time.process_time() - began
        return [
            self._decode(len(rows), {s: same[n, s] for s in window_starts(len(rows), WINDOW)})
            for n, rows in enumerate(tokens)
        ]

    def _score(self, windows):
        def padded(arrays, value):
            return pad_sequence([*map(torch.from_numpy, arrays)], True, value)

        spans = padded([each.spans.T for each in windows], PADDING).transpose(1, 2)
        token_ids = padded([each.token_ids for each in windows], 0)
        owners = padded([each.owners for each in windows], PADDING)
        with torch.inference_mode():
            return self._network(token_ids, owners, spans)["pair_logits"].sigmoid().numpy()

    def _decode(self, length, same):
        windows = {start: WindowScores(each) for start, each in same.items()}
        constraints = Constraints.on_count(length, SPEAKERS, SPEAKERS)
        return decode_as_paper(ConversationScores(length, windows), constraints, 0.0)
