"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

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
