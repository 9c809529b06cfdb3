import pytest

from whoagain import Utterance
from whoagain.text.model import load_model
from whoagain.text.sentences import utterance_starts


@pytest.mark.parametrize(
    ("rows", "first_words"),
    [
        (["Hello. I need a taxi to the airport What time would you like to go?"], ["I", "What"]),
        (["Hello. We took the night train to", "Paris in the spring."], ["We"]),
    ],
    ids=["a full stop is left out", "a name opens a row"],
)
def test_a_capital_starts_an_utterance_only_where_the_words_agree(rows, first_words):
    starts = utterance_starts([Utterance(text) for text in rows], load_model())

    words = " ".join(rows).split()
    assert [word for word, start in zip(words[1:], starts[1:], strict=True) if start] == first_words
