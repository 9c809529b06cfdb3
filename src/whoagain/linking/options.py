"""How to link."""

from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from whoagain.baselines.settings import PaperSettings
from whoagain.errors import UsageError
from whoagain.records import MIX

DEFAULT_FALSE_LINK_RATE = 0.02
MAX_FALSE_LINK_RATE = 0.5

Mono = Literal["auto", "mixed", "caller"]
"""Who is in a mono recording: caller and agent mixed, or the caller alone."""

_CHANNEL_NAMES = {"left": 1, "right": 2, "mix": MIX, "auto": None}


@dataclass(frozen=True)
class LinkOptions:
    """`channel` None means that it is inferred. With `paper`, that method replaces ours.

    With a Dask `scheduler`, its workers embed the calls, and `device` is theirs.
    A store fills in its own for those left at their defaults, unless they are among the `stated`.
    """

    voice_model: str | PathLike[str] | None = None
    false_link_rate: float = DEFAULT_FALSE_LINK_RATE
    channel: int | None = None
    ignore: tuple[Path, ...] = ()
    voice_only: bool = False
    paper: PaperSettings | None = None
    jobs: int | None = None
    mono: Mono = "auto"
    agents: tuple[Path, ...] = ()
    scheduler: str | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    stated: frozenset[str] = frozenset()

    @property
    def given(self) -> frozenset[str]:
        changed = {each.name for each in fields(self) if getattr(self, each.name) != each.default}
        # By identity, so that a program can ask a store for the default rate by its value.
        if self.false_link_rate is not DEFAULT_FALSE_LINK_RATE:
            changed.add("false_link_rate")
        return self.stated | changed

    @property
    def is_caller_alone(self) -> bool:
        return self.mono == "caller" and self.channel is None

    def __post_init__(self) -> None:
        if self.mono not in get_args(Mono):
            raise UsageError(f"mono is auto, mixed or caller, not {self.mono!r}")
        if self.paper and (self.agents or self.mono == "mixed"):
            raise UsageError("the paper's method cannot tell the caller from the agent")
        if self.device not in ("cpu", "cuda"):
            raise UsageError(f"the device is cpu or cuda, not {self.device!r}")
        if self.paper and (self.scheduler is not None or self.device != "cpu"):
            raise UsageError("the paper's method runs on this machine's CPU only")
        if self.jobs is not None and self.jobs < 1:
            raise UsageError("jobs must be at least 1")
        if not 0 < self.false_link_rate <= MAX_FALSE_LINK_RATE:
            raise UsageError(
                f"the false-link rate is a share above 0 and up to {MAX_FALSE_LINK_RATE}, "
                f"such as 0.01 for 1%; not {self.false_link_rate:g}"
            )


def channel_number(channel: int | str | None) -> int | None:
    name = "auto" if channel is None else str(channel).strip().casefold()
    if name in _CHANNEL_NAMES:
        return _CHANNEL_NAMES[name]
    if not name.isdecimal() or int(name) < 1:
        raise UsageError(f"the channel is left, right, mix, auto or a number from 1, not {name!r}")
    return int(name)
