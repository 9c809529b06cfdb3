"""The public functions. Each imports the store or the audio stages only if it needs them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whoagain.linking.options import LinkOptions
    from whoagain.linking.result import Linking
    from whoagain.records import Call, Progress


def run_method(calls: Sequence[Call], options: LinkOptions, progress: Progress | None) -> Linking:
    if options.paper:
        from whoagain.linking.baseline import link_as_the_paper

        return link_as_the_paper(calls, options, options.paper, progress)
    from whoagain.linking.pipeline import link_calls

    return link_calls(calls, options, progress)
