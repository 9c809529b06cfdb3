"""The parts of `peers.py` that measure `label`."""

import json
import time
from itertools import cycle, islice
from pathlib import Path

from common import unnamed
from stopwatch import timed, timed_python

from whoagain import Transcript
from whoagain.diarization.labeller import Labeller
from whoagain.formats.transcripts.document import Document
from whoagain.lab.corpus import read_split, segments
from whoagain.lab.metrics import Score, numbered, score
from whoagain.text.model import SHIPPED_MODEL, TextModel

EXAMPLE = Path(__file__).parents[1] / "examples" / "interview.srt"
SAMPLED = 25  # the peer does one conversation in so many
PUBLISHED = ".644 / .279, as published"  # Su and Zhou, MRDA with the count unknown


class ClockedModel(TextModel):
    """Notes the CPU time of each run of the network."""

    def __init__(self):
        super().__init__(SHIPPED_MODEL)
        self.spent_s = []

    def _run(self, window):
        start = time.thread_time()
        outputs = super()._run(window)
        self.spent_s.append(time.thread_time() - start)
        return outputs


def segments_of_ten(options, _folder):
    """MRDA's ten-turn test segments, count unknown, with the models loaded."""
    talks = segments(read_split(options.dialogues / "mrda", "test"), 10)
    talks = talks[:20] if options.tiny else talks
    return _against_bert(talks, talks[::SAMPLED], PUBLISHED)


def whole_files(options, _folder):
    """Fifty whole Switchboard test calls, count unknown, with the models loaded."""
    talks = read_split(options.dialogues / "swda", "test")
    talks = segments(talks, 30)[:2] if options.tiny else talks[:50]
    return _against_bert(talks, talks[::SAMPLED], "none published")


def ten_times_longer(options, folder):
    """A SYNTHETIC transcript of Switchboard test calls end to end, count given. Whole process."""
    talks = read_split(options.dialogues / "swda", "test")
    source, output, table = folder / "long.jsonl", folder / "out.jsonl", []
    for length in (30, 300) if options.tiny else (10_000, 100_000):
        rows = [*islice(cycle(row for talk in talks for row in talk.utterances), length)]
        source.write_text(json.dumps({"utterances": [{"text": row.text} for row in rows]}))
        _, cost = timed_python("-m", "whoagain", "label", source, "--speakers", 2, "-o", output)
        found = numbered(row["speaker"] for row in json.loads(output.read_text())["utterances"])
        table.append(
            {
                "utterances": length,
                "seconds": cost.wall_s,
                "CPU seconds": cost.cpu_s,
                "times as long": cost.wall_s / table[0]["seconds"] if table else 1.0,
                "peak MB": round(cost.peak_mb),
                "F1 of changes": score(numbered(row.speaker for row in rows), found).change_f1,
            }
        )
    return table


def cold_start(options, folder):
    """From a new process to the labelled example. The median run, with files in the page cache."""
    command = ("-m", "whoagain", "label", EXAMPLE, "-o", folder / "out.srt")
    costs = [timed_python(*command)[1] for _ in range(1 if options.tiny else 5)]
    cost = sorted(costs, key=lambda each: each.wall_s)[len(costs) // 2]
    return [{"seconds": cost.wall_s, "CPU seconds": cost.cpu_s, "peak MB": round(cost.peak_mb)}]


def _against_bert(talks, sample, peers_accuracy):
    from peer_bert import PaperPipeline  # torch is slow to import

    model, peer = ClockedModel(), PaperPipeline()
    labeller = Labeller(model, timing=False)
    document = Document(tuple(Transcript(tuple(unnamed(talk.utterances))) for talk in talks))
    labeller.label(Document(document.transcripts[:1]), "warm-up")
    model.spent_s.clear()
    result, ours = timed(lambda: labeller.label(document, "benchmark"))
    total = sum(map(_score, talks, result.transcripts), Score())

    peer.label(segments(sample, 10)[:1])
    _, theirs = timed(lambda: peer.label(sample))

    def row(name, done, cost, accuracy, network_s):
        return {
            "": name,
            "conversations": len(done),
            "seconds": cost.wall_s,
            "words a second": round(_words(done) / cost.wall_s),
            "times the peer": _words(done) / cost.wall_s / (_words(sample) / theirs.wall_s),
            "by CPU time": _words(done) / cost.cpu_s / (_words(sample) / theirs.cpu_s),
            "network's share of CPU": network_s / cost.cpu_s,
            "ACC / ARI": accuracy,
        }

    return [
        row("whoagain", talks, ours, f"{total.accuracy:.3f} / {total.ari:.3f}", sum(model.spent_s)),
        row("BERT-base, spectral", sample, theirs, peers_accuracy, peer.network_s),
    ]


def _score(true, labelled):
    return score(*(numbered(row.speaker for row in each.utterances) for each in (true, labelled)))


def _words(talks):
    return sum(len(row.text.split()) for talk in talks for row in talk.utterances)
