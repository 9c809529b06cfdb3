"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from whoagain.errors import UsageError

Model = Annotated[
    Path | None, Option(metavar="DIR", help="A model folder made by `whoagain train`.")
]
Method = Annotated[
    Literal["default", "paper"], Option(help="`paper` decodes by the paper's spectral clustering.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The input's encoding, if it is detected wrongly.")
]
VoiceModel = Annotated[
    str | None,
    Option(
        metavar="FILE|builtin",
        help="An ONNX speaker model, or the built-in encoder. Default: WHOAGAIN_VOICE_MODEL if "
        "set, or else CAM++ from Hugging Face.",
    ),
]
AsrModel = Annotated[
    str | None,
    Option(
        metavar="NAME|DIR",
        help="The Whisper model for recordings: tiny, base, small, medium, large, turbo, a Hugging "
        "Face name or a folder. Default: WHOAGAIN_ASR_MODEL if set, or else small.",
    ),
]
Speakers = Annotated[
    str | None, Option(metavar="N|MIN-MAX", help="How many people speak. Default: estimated.")
]
Cores = Annotated[int | None, Option(metavar="N", min=1, help="Cores to use. Default: all.")]
Force = Annotated[
    bool, Option("--force", help="In a batch, redo files whose results are already there.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None, Option(help="How to read a date such as 03/04/2025.")
]
VoiceOnly = Annotated[
    bool, Option("--voice-only", help="Take no evidence from numbers, times, outcomes and words.")
]
Channel = Annotated[str, Option(metavar="left|right|mix|N", help="The caller's channel.")]
Mono = Annotated[
    Literal["auto", "mixed", "caller"],
    Option(help="Whether mono files hold caller and agent mixed, or the caller alone."),
]
Agents = Annotated[
    list[Path] | None,
    Option(metavar="AUDIO", help="One agent speaking alone, or a folder of such. Repeatable."),
]
TurnFolders = Annotated[
    bool, Option("--turn-folders", help="Each folder of recordings is the turns of one call.")
]
Ignore = Annotated[
    list[Path] | None,
    Option(metavar="AUDIO", help="A sound to leave out wherever it is played. Repeatable."),
]
Jobs = Annotated[
    int | None, Option(metavar="N", min=1, help="Calls at once. Default: one for each core.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do the work.")
]
Device = Annotated[Literal["cpu", "cuda"], Option(help="`cuda` runs the models on an NVIDIA GPU.")]
StoreLocation = Annotated[
    str, Option(metavar="FILE|URL", help="A SQLite file, or a PostgreSQL URL.")
]
StoreVoiceModel = Annotated[
    str | None, Option(metavar="FILE|builtin", help="The store's own encoder, if it has moved.")
]
Caller = Annotated[str, Argument(metavar="CALLER", help="An id such as caller-0007, or a name.")]
Json = Annotated[bool, Option("--json", help="Answer in JSON.")]


def pairs(option: str, values: list[str] | None, example: str) -> list[tuple[str, str]]:
    found = []
    for value in values or []:
        key, _, rest = value.partition("=")
        if not (key.strip() and rest.strip()):
            raise UsageError(f"{option} needs a value such as {example}, not {value!r}")
        found.append((key.strip(), rest.strip()))
    return found
