"""Identify a recording, or add it to the store. The upload never has a name on disk."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Annotated, TypeVar

from fastapi import APIRouter, Form, Request, UploadFile

from whoagain.audio.decoding import AUDIO_SUFFIXES
from whoagain.errors import InputError
from whoagain.linking.options import LinkOptions, channel_number
from whoagain.live import described_call
from whoagain.records import Call
from whoagain.runtime.unnamed import Unnamed
from whoagain.server.responses import Added, Identified
from whoagain.server.state import Service, TheService, TheStore
from whoagain.store.exports import plain_call, plain_identification
from whoagain.store.queries import StoredCall

T = TypeVar("T")

Channel = Annotated[str | None, Form(description="The caller's: left, right, mix or a number.")]

router = APIRouter(prefix="/v1", tags=["identify"])


@router.post("/identify", summary="Say whose voice a recording holds")
async def identify(
    audio: UploadFile,
    request: Request,
    service: TheService,
    store: TheStore,
    channel: Channel = None,
) -> Identified:
    """Nothing is stored but a line in the audit log."""
    options = _options(service, channel)
    found = await _with_file(request, audio, lambda at: store.identify_call(Call("", at), options))
    return Identified(**plain_identification(found))


@router.post("/calls", summary="Add a call")
async def add_call(
    audio: UploadFile,
    request: Request,
    service: TheService,
    store: TheStore,
    call_id: Annotated[str | None, Form(description="Default: the file's name.")] = None,
    time: Annotated[datetime | None, Form(description="When it began. Default: now.")] = None,
    number: Annotated[str | None, Form(description="The caller's.")] = None,
    consent: Annotated[str | None, Form(description="`no` forbids a voiceprint.")] = None,
    success: Annotated[bool | None, Form()] = None,
    channel: Channel = None,
) -> Added:
    """Its voiceprint is stored, and its audio is not. The same recording is stored only once."""
    if consent is None and "consent" in await request.form():
        consent = ""  # FastAPI reads a blank field as a missing one, but this one is a refusal
    call = described_call(call_id or _name(audio).stem, number, consent)
    call, options = (
        replace(call, time=time or call.time, success=success),
        _options(service, channel),
    )
    row = await _with_file(
        request, audio, lambda at: store.add_upload(replace(call, path=at), options)
    )
    stored = plain_call(row) if isinstance(row, StoredCall) else None
    return Added(stored=stored is not None, note=row.note, call=stored)


def _options(service: Service, channel: str | None) -> LinkOptions:
    if channel is None:
        return service.options
    return replace(service.options, channel=channel_number(channel))


def _name(audio: UploadFile) -> PureWindowsPath:
    return PureWindowsPath(audio.filename or "")  # which splits at either kind of slash


async def _with_file(request: Request, audio: UploadFile, use: Callable[[Path], T]) -> T:
    def use_upload() -> T:
        # Only the suffix says what a headerless file holds.
        suffix = _name(audio).suffix.lower()
        path = Unnamed.of(audio.file, suffix if suffix in AUDIO_SUFFIXES else "")
        try:
            return use(path)
        except InputError as error:
            if error.source != str(path):
                raise
            raise InputError(_name(audio).name or "audio", error.cause) from None

    cores: Executor = request.state.upload_cores
    return await asyncio.wrap_future(cores.submit(use_upload))
