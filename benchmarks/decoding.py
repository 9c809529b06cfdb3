"""The CPU time of the network and of the decoder, for two speakers and for a dozen."""

from functools import partial

from common import arguments, conversations, show
from stopwatch import timed

from whoagain.clustering.partition import Constraints
from whoagain.diarization.decoders import decode
from whoagain.diarization.evidence import Evidence
from whoagain.lab.evaluation import score_all
from whoagain.text.model import load_model


def decode_all(scored, count):
    for each in scored:
        evidence = Evidence.gather(each.rows, each.scores, use_timing=True)
        decode(evidence, Constraints.on_count(len(each.rows), count, count))


def main():
    options, model, table = arguments(__doc__), load_model(None, "cpu"), []
    for corpus in options.corpora:
        scored, network = timed(partial(score_all, conversations(corpus, options), model))
        row = {"Corpus": corpus.name, "Utterances": sum(len(each.rows) for each in scored)}
        row["Network"] = network.cpu_s
        for count in (2, 12):
            row[f"Decoding {count} speakers"] = timed(partial(decode_all, scored, count))[1].cpu_s
        table.append(row)
    show(table)


if __name__ == "__main__":
    main()
