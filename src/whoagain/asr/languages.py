"""Whisper's languages, and the ways in which people write them."""

import re
import unicodedata

from whoagain.errors import UsageError

# Whisper's code, the name in English, then other names and codes.
_TABLE = """
af Afrikaans, am Amharic, ar Arabic ara العربية, as Assamese, az Azerbaijani, ba Bashkir,
be Belarusian, bg Bulgarian bul български, bn Bengali ben Bangla, bo Tibetan, br Breton, bs Bosnian,
ca Catalan cat català Valencian, cs Czech ces cze čeština, cy Welsh cym Cymraeg,
da Danish dan dansk, de German deu ger Deutsch, el Greek ell gre ελληνικά, en English eng,
es Spanish spa español Castilian castellano, et Estonian est eesti, eu Basque euskara,
fa Persian fas per Farsi, fi Finnish fin suomi, fo Faroese, fr French fra fre français,
gl Galician galego, gu Gujarati, ha Hausa, haw Hawaiian, he Hebrew heb iw עברית, hi Hindi hin,
hr Croatian hrv hrvatski, ht Haitian, hu Hungarian hun magyar, hy Armenian, id Indonesian ind,
is Icelandic íslenska, it Italian ita italiano, ja Japanese jpn 日本語, jw Javanese jv, ka Georgian,
kk Kazakh, km Khmer, kn Kannada, ko Korean kor 한국어, la Latin, lb Luxembourgish, ln Lingala,
lo Lao, lt Lithuanian lit, lv Latvian lav, mg Malagasy, mi Maori, mk Macedonian, ml Malayalam,
mn Mongolian, mr Marathi, ms Malay, mt Maltese, my Burmese Myanmar, ne Nepali,
nl Dutch nld dut Nederlands Flemish, nn Nynorsk, no Norwegian nor nb nob norsk bokmål, oc Occitan,
pa Punjabi Panjabi, pl Polish pol polski, ps Pashto, pt Portuguese por português,
ro Romanian ron rum română Moldovan, ru Russian rus русский, sa Sanskrit, sd Sindhi,
si Sinhala Sinhalese, sk Slovak slk slovenčina,
sl Slovenian slv Slovene, sn Shona, so Somali, sq Albanian, sr Serbian srp, su Sundanese,
sv Swedish swe svenska, sw Swahili swa, ta Tamil tam, te Telugu tel, tg Tajik, th Thai tha ไทย,
tk Turkmen, tl Tagalog fil Filipino, tr Turkish tur Türkçe, tt Tatar, uk Ukrainian ukr українська,
ur Urdu urd, uz Uzbek, vi Vietnamese vie, yi Yiddish, yo Yoruba, yue Cantonese,
zh Chinese zho chi cmn Mandarin 中文
"""


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))


_ENTRIES = [entry.split() for entry in _TABLE.split(",")]
_CODES = {_plain(spelling): entry[0] for entry in _ENTRIES for spelling in entry}

NAMES = {code: name for code, name, *_ in _ENTRIES}


def language_code(given: str | None) -> str | None:
    """Whisper's code for `fr`, `fr-CA`, `fr_FR.UTF-8` or `Canadian French`; None to detect it."""
    if given is None or _plain(given).strip() in ("", "auto"):
        return None
    first, *others = re.split(r"[\s_.,()-]+", _plain(given).strip())
    # After the first word, two letters are a region: `xx-BE` is not Belarusian.
    for word in (first, *(word for word in others if len(word) > 3)):
        if word in _CODES:
            return _CODES[word]
    raise UsageError(
        f"Whisper knows no language {given!r}; give a code such as fr, or a name such as French"
    )
