import pytest

from whoagain import Utterance
from whoagain.text.model import load_model
from whoagain.text.sentences import looks_foreign, utterance_starts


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


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Well, I think that the train was late again, and you know how it is. ", False),
        ("Der Zug hatte heute wieder Verspätung, und niemand wusste warum. ", True),
        ("El tren llegó tarde otra vez y nadie sabía por qué razón. ", True),
        ("電車はまた遅れました。", True),
    ],
)
def test_other_languages_are_noticed(text, foreign):
    assert looks_foreign([text] * 3) == foreign
