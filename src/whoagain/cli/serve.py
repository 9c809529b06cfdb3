"""`whoagain serve`."""

import os
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from whoagain.cli import options
from whoagain.cli.console import open_store, report
from whoagain.errors import UsageError, WhoagainError
from whoagain.linking.options import LinkOptions, channel_number

_MODULES = ("fastapi", "prometheus_client", "python_multipart", "uvicorn", "websockets")
_MAX_PORT = 65_535


def serve(
    store: Annotated[
        str | None,
        Option(
            metavar="FILE|URL", help="Made if missing. Without it, only transcripts are served."
        ),
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs WHOAGAIN_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=_MAX_PORT)] = 8000,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name by which the server is reached. Repeatable."),
    ] = None,
    audiosocket: Annotated[
        int | None,
        Option(metavar="PORT", min=0, max=_MAX_PORT, help="Take Asterisk's calls, on loopback."),
    ] = None,
    keep_live: Annotated[
        bool, Option(help="Store the voiceprint of each live call when it ends.")
    ] = True,
    max_live_calls: Annotated[int, Option(metavar="N", min=1, help="Refuse more at once.")] = 50,
    channel: options.Channel = "auto",
    mono: options.Mono = "auto",
    agent: options.Agents = None,
    ignore: options.Ignore = None,
    voice_model: options.StoreVoiceModel = None,
    model: options.Model = None,
    asr_model: options.AsrModel = None,
    spool: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Where live calls wait for the store. One for each store."),
    ] = None,
) -> None:
    """Serve the API, live identification and the review pages."""
    if not all(map(find_spec, _MODULES)):
        raise WhoagainError('serve needs the server extra: in a checkout, pip install ".[server]"')
    if audiosocket is not None and store is None:
        raise UsageError("--audiosocket needs --store")
    from whoagain.asr.models import AsrModel
    from whoagain.linking.pipeline import find_callers
    from whoagain.server.access import TOKEN_VARIABLE, TWILIO_VARIABLE, Access
    from whoagain.server.app import LOOPBACK, create_app, listen, page_url, server_for, url_of
    from whoagain.server.spool import spool_folder
    from whoagain.server.state import Service
    from whoagain.text.model import load_model

    tokens = (os.environ.get(name) for name in (TOKEN_VARIABLE, TWILIO_VARIABLE))
    access = Access(host, tuple(allow_host or ()), *(each and each.strip() for each in tokens))
    link_options = LinkOptions(
        voice_model,
        channel=channel_number(channel),
        ignore=tuple(ignore or ()),
        jobs=1,
        mono=mono,
        agents=tuple(agent or ()),
    )
    text_model = load_model(model)
    AsrModel.named(asr_model)  # a wrong name fails now
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        asterisk = (
            None if audiosocket is None else stack.enter_context(listen(LOOPBACK, audiosocket))
        )
        opened = None if store is None else stack.enter_context(open_store(store, create=True))
        if opened:
            opened.warn_if_new()
            find_callers([], link_options, opened.voice_model(voice_model))  # bad options fail now
            spool = spool_folder(opened, spool) if keep_live else None
        service = Service(
            opened, text_model, link_options, keep_live, max_live_calls, spool, asr_model
        )
        server = server_for(create_app(service, access, asterisk))
        if asterisk:
            report(f"AudioSocket on {LOOPBACK}:{asterisk.getsockname()[1]}")
        report(f"serving on {url_of(listener)}; Ctrl+C stops it")
        report(f"open {page_url(listener)} in a browser")
        with suppress(KeyboardInterrupt):  # uvicorn raises it again once it has shut down
            server.run([listener])
