"""An archive whose folder, table or recordings may be behind URLs."""

from dataclasses import replace
from os import PathLike

from whoagain.callers.archive import Archive, Source, open_archive
from whoagain.formats.calls import TableOptions, calls_in_folder, calls_in_table
from whoagain.formats.urls import Url, located


def open_anywhere(source: Source, options: TableOptions, turn_folders: bool = False) -> Archive:
    if not (isinstance(source, str | PathLike) and isinstance(url := located(source), Url)):
        archive = open_archive(source, options, turn_folders)
    elif url.is_dir():
        archive = Archive(tuple(calls_in_folder(url, turn_folders)), url)
    else:
        archive = Archive(tuple(call for call, _ in calls_in_table(url, options)), url.parent, url)
    calls = (replace(call, path=call.path and located(call.path)) for call in archive.calls)
    return replace(archive, calls=tuple(calls))
