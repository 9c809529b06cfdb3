"""The variants that the paper describes."""

from dataclasses import dataclass
from typing import Literal

from whoagain.errors import UsageError


@dataclass(frozen=True)
class PaperSettings:
    """The defaults are the paper's main experiment.

    `linkage="half"` admits a call only if it links to at least half of a cluster's members.
    `canonical` is the share of a month's cluster that trains its model, such as 1/3 to 1/2.
    `background` has the ids of the background calls; if empty, ten are chosen.
    """

    linkage: Literal["single", "half"] = "single"
    canonical: float | None = None
    background: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.linkage not in ("single", "half"):
            raise UsageError(f"the linkage is 'single' or 'half', not {self.linkage!r}")
        if self.canonical is not None and not 0 < self.canonical <= 1:
            raise UsageError(f"the canonical share is above 0 and at most 1, not {self.canonical}")
