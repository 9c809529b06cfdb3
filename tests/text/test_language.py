"""Text that is not English goes to the multilingual model."""

import json

import pytest
from support import pattern

import whoagain
from whoagain import Utterance
from whoagain.text.language import looks_foreign
from whoagain.text.model import MULTILINGUAL_MODEL, cached, load_model
from whoagain.text.sentences import utterance_starts
from whoagain.text.tokens import unpunctuated

# SYNTHETIC: one call to a library, in which the same lines have the same speakers.
SPEAKERS = "AABBABAABB"
CALLS = {
    "en": "City library, good morning.|How can I help you?|Hello, I have lost my card."
    "|I would like a new one.|What is your name, please?|My name is Lena Berg.|Thank you."
    "|You can collect the card tomorrow.|Great, I will come after work.|Thanks for your help.",
    "de": "Stadtbücherei, guten Morgen.|Was kann ich für Sie tun?|Hallo, ich habe meinen Ausweis "
    "verloren.|Ich hätte gern einen neuen.|Wie ist Ihr Name, bitte?|Ich heiße Lena Berg.|Danke."
    "|Sie können den Ausweis morgen abholen."
    "|Prima, ich komme nach der Arbeit.|Danke für Ihre Hilfe.",
    "fr": "Bibliothèque municipale, bonjour.|Que puis-je faire pour vous ?|Bonjour, j'ai perdu ma "
    "carte.|J'en voudrais une nouvelle.|Quel est votre nom, s'il vous plaît ?|Je m'appelle Lena "
    "Berg.|Merci.|Vous pourrez retirer la carte demain.|Parfait, je passerai après le travail."
    "|Merci pour votre aide.",
    "ja": "市立図書館です、おはようございます。|ご用件を伺います。"
    "|すみません、カードをなくしてしまいました。"
    "|新しいのが欲しいんです。|お名前を教えていただけますか。|田中レナです。|ありがとうございます。"
    "|カードは明日お受け取りいただけます。|よかった、仕事の後に行きます。|助かりました。",
    # No training text is in Finnish.
    "fi": "Kaupunginkirjasto, hyvää huomenta.|Kuinka voin auttaa?|Hei, olen kadottanut korttini."
    "|Haluaisin uuden.|Mikä teidän nimenne on?|Nimeni on Lena Berg.|Kiitos.|Voitte noutaa kortin "
    "huomenna.|Hienoa, tulen töiden jälkeen.|Kiitos avusta.",
}


def lines(language):
    return CALLS[language].split("|")


def speakers(transcript):
    return pattern(row.speaker for row in transcript.utterances)


@pytest.mark.parametrize("language", CALLS)
def test_other_languages_are_noticed(language):
    assert looks_foreign(lines(language)) == (language != "en")


MISPLACES_THANKS = pytest.mark.xfail(reason="the model gives the clerk's thanks to the caller")


@pytest.mark.parametrize(
    "language",
    ["en", "fr", "fi", *(pytest.param(each, marks=MISPLACES_THANKS) for each in ("de", "ja"))],
)
def test_a_call_is_labelled_in_its_own_language(language, caplog):
    result = whoagain.label(lines(language))

    assert speakers(result) == SPEAKERS
    assert not caplog.text


@pytest.mark.parametrize(
    ("texts", "is_foreign"),
    [
        (["Где вы живёте?", "Под Киевом."], True),
        (["Sure.", "Paris, France."], False),
        (lines("en") * 100 + lines("fr") * 500, True),
        (lines("fr") * 100 + lines("en") * 500, False),
    ],
)
def test_a_short_or_mixed_text_goes_by_most_of_its_words(texts, is_foreign):
    assert looks_foreign(texts) == is_foreign


def test_a_german_noun_starts_no_sentence():
    rows = [
        "Ich habe gestern meinen",
        "Ausweis und die Karte verloren.",
        "Das ist kein Problem, wir",
        "machen eine neue. Bringen Sie morgen ein",
        "Foto und zehn Euro mit.",
    ]

    starts = utterance_starts([*map(Utterance, rows)], None)

    assert starts.nonzero()[0].tolist() == [0, 9, 17]


def test_a_hindi_sentence_runs_across_rows_to_its_stop():
    rows = ["मेरा कार्ड कल", "खो गया।", "आपका नाम", "क्या है।"]

    assert utterance_starts([*map(Utterance, rows)], None).nonzero()[0].tolist() == [0, 5]


def test_letter_case_changes_nothing():
    plain, shouted = (
        whoagain.label(each) for each in (lines("fr"), [*map(str.upper, lines("fr"))])
    )

    assert [row.confidence for row in plain.utterances] == [
        row.confidence for row in shouted.utterances
    ]


def test_each_conversation_of_a_file_gets_its_own_model(tmp_path):
    talks = [
        json.dumps({"id": each, "utterances": [{"text": text} for text in lines(each)]})
        for each in ("en", "ja")
    ]

    def labelled(*own):
        (tmp_path / "calls.jsonl").write_text("\n".join(own))
        return whoagain.label(tmp_path / "calls.jsonl").transcripts

    assert labelled(*talks) == labelled(talks[0]) + labelled(talks[1])


def test_the_service_keeps_answers_in_any_language():
    model = cached(load_model())

    first, again = (model.for_words(lines("de")).score(lines("de")) for _ in range(2))

    assert first is again
    assert model.for_words(lines("de")).folder == MULTILINGUAL_MODEL


@pytest.mark.xfail(reason="the model misses the sentence that starts with 'sie'")
def test_sentences_are_found_in_unpunctuated_german():
    text = (
        "wie ist ihr name bitte ich heiße lena berg sie können den ausweis morgen abholen "
        "ich komme dann nach der arbeit"
    )

    starts = utterance_starts([Utterance(text)], load_model())

    assert {5, 9, 15} <= set(starts.nonzero()[0])
    assert starts.sum() <= 5


def test_a_users_english_model_is_kept_and_doubted(english_model, caplog):
    first, *rest = whoagain.label(lines("de"), known={1: "Ann"}, model=english_model).utterances

    assert "does not look like English" in caplog.text
    assert (first.confidence, max(row.confidence for row in rest)) == (1, 0.5)


def test_vowel_signs_are_not_taken_for_punctuation():
    assert unpunctuated("हाँ, ठीक है। C\u2019est ça !") == "हाँ ठीक है C'est ça"
