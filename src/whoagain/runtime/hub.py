"""The models that come from Hugging Face, and the one way in which they are downloaded.

Files go into Hugging Face's own cache, where other tools share them. The transfer is done here
because `hf_hub_download` starts again from nothing after a kill, and checks no hash.
"""

import hashlib
import json
import math
import os
import re
from contextlib import closing
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from time import monotonic
from typing import Any

from whoagain.errors import InputError, WhoagainError
from whoagain.records import Progress
from whoagain.runtime.files import write_bytes
from whoagain.runtime.progress import progress

_CONNECT_TIMEOUT_S = 3
_QUIET_AFTER_TIMEOUT_S = 60  # so that a firewall which drops packets costs one wait, not one each
_MEGABYTE = 10**6

_Response = Any  # of httpx or httpx2, by the release of huggingface_hub
_quiet_until: dict[str, float] = {}


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    revision: str
    """A commit, never a branch."""
    sha256: str | None = None
    by_hand: str = field(default="", compare=False)
    """What to do with a copy that was got some other way."""
    variable: str | None = None
    """The environment variable that names such a copy."""
    was_unpinned: bool = False
    """Release 0.1 cached it from the branch, and stores hold the stamp of that copy."""


class DownloadError(WhoagainError):
    """A model is not on this machine, and cannot be got."""


SEGMENTATION = HubFile(
    "onnx-community/pyannote-segmentation-3.0",
    "onnx/model.onnx",
    "733a93b6473d019a773298e08cefa686894b1854",
    "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
    by_hand="name it in WHOAGAIN_SEGMENTATION_MODEL",
    variable="WHOAGAIN_SEGMENTATION_MODEL",
)
VOICE = HubFile(
    "csukuangfj/speaker-embedding-models",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    by_hand="name it in --voice-model or WHOAGAIN_VOICE_MODEL",
    variable="WHOAGAIN_VOICE_MODEL",
    was_unpinned=True,
)
WHISPER_BY_HAND = "give --asr-model a folder with the model's weights and its JSON files"


def _whisper(size: str, revision: str, config: str, generation: str, weights: str) -> list[HubFile]:
    hashes = {
        "config.json": config,
        "generation_config.json": generation,
        "tokenizer.json": "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566",
        "model.safetensors": weights,
    }
    repository = f"openai/whisper-{size}"
    return [HubFile(repository, name, revision, hashes[name], WHISPER_BY_HAND) for name in hashes]


WHISPER = {
    "openai/whisper-tiny": _whisper(
        "tiny",
        "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
        config="ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98",
        generation="a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512",
        weights="7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    ),
    "openai/whisper-base": _whisper(
        "base",
        "e37978b90ca9030d5170a5c07aadb050351a65bb",
        config="a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1",
        generation="444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4",
        weights="07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
    ),
    "openai/whisper-small": _whisper(
        "small",
        "973afd24965f72e36ca33b3055d56a652f456b4d",
        config="e6a2b489da1b5aed65a8eb8d1e7466fa867ad5643a8bc138ba708bd56b2875c4",
        generation="71565b8ef50d0bf7a1193ed4bbed195b94e70c18894d81bba2f1233dcec3ab53",
        weights="1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b",
    ),
}


def fetch(file: HubFile) -> Path:
    """The file on this machine. The network is touched only if it is not here yet."""
    if found := cached(file):
        return found
    from filelock import FileLock

    target = snapshot(file.repository, file.revision) / file.name
    partial = target.with_name(f"{target.name}.incomplete")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f"{target.name}.lock")):
            if not target.is_file():  # another process may have got it meanwhile
                _download(file, partial)
                _verify(file, partial)
                partial.replace(target)
    except Exception as error:  # network, proxy, hub or disk: the remedy is the same
        raise DownloadError(
            f"{file.name} of {file.repository} could not be downloaded ({_cause(error)}); "
            f"try again, or get {_url(file)} and {file.by_hand}"
        ) from error
    return target


def cached(file: HubFile) -> Path | None:
    """The user's own copy or else the cache's, without touching the network."""
    if file.variable and (own := os.environ.get(file.variable)):
        if not Path(own).is_file():
            raise InputError(own, f"no such file, though {file.variable} names it")
        return Path(own)
    earlier = cached_revision(file.repository) if file.was_unpinned else None
    paths = (snapshot(file.repository, r) / file.name for r in (earlier, file.revision) if r)
    return next((path for path in paths if path.is_file()), None)


def latest(repository: str, by_hand: str) -> dict[str, HubFile]:
    """The files of a repository that the user named, by name, as its main branch now has them."""
    from huggingface_hub import constants

    try:
        with _request(f"{constants.ENDPOINT}/api/models/{repository}?blobs=true") as response:
            _check(response)
            listing = json.loads(response.read())
        hashes = {f["rfilename"]: (f.get("lfs") or {}).get("sha256") for f in listing["siblings"]}
        if not re.fullmatch(r"[0-9a-f]{40}", revision := listing["sha"]):
            raise OSError("the server named no commit")
    except Exception as error:
        raise DownloadError(
            f"{repository} could not be found on Hugging Face ({_cause(error)}); check the name "
            f"and the network, or get its files and {by_hand}"
        ) from error
    return {name: HubFile(repository, name, revision, sha, by_hand) for name, sha in hashes.items()}


def hold_revision(repository: str, revision: str) -> None:
    """Have `cached_revision` give this commit from now on."""
    write_bytes(_repository_folder(repository) / "refs" / "main", revision.encode())


def cached_revision(repository: str) -> str | None:
    """The commit that the main branch was at when it was last downloaded, by any tool."""
    reference = _repository_folder(repository) / "refs" / "main"
    return reference.read_text().strip() if reference.is_file() else None


def snapshot(repository: str, revision: str) -> Path:
    """The folder into which that commit's files are fetched."""
    return _repository_folder(repository) / "snapshots" / revision


def _repository_folder(repository: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]))


def _url(file: HubFile) -> str:
    from huggingface_hub import hf_hub_url

    return hf_hub_url(file.repository, file.name, revision=file.revision)


def _download(file: HubFile, partial: Path) -> None:
    """Go on from the end of `partial`, and again after each break that brought something."""
    partial.touch()
    with progress(f"downloading {file.repository}", "MB") as advance:
        while True:
            before = partial.stat().st_size
            try:
                return _append(_url(file), partial, advance)
            except Exception:
                if not (size := partial.stat().st_size):
                    partial.unlink()
                if size <= before:
                    raise


def _append(url: str, partial: Path, advance: Progress) -> None:
    have = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with _request(url, headers) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # killed between the last byte and the renaming
        _check(response)
        resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
        total = have * resumed + int(response.headers.get("Content-Length", 0))
        with partial.open("ab" if resumed else "wb") as sink:
            for chunk in response.iter_bytes():
                sink.write(chunk)
                advance(sink.tell() // _MEGABYTE, total // _MEGABYTE)
            sink.flush()
            os.fsync(sink.fileno())


def _request(url: str, headers: dict[str, str] | None = None) -> closing[_Response]:
    from huggingface_hub import constants, get_session

    if monotonic() < _quiet_until.get(constants.ENDPOINT, -math.inf):
        raise TimeoutError("timed out")
    timeout = (_CONNECT_TIMEOUT_S, constants.HF_HUB_DOWNLOAD_TIMEOUT, None, None)
    session = get_session()  # it obeys HF_HUB_OFFLINE and proxies, and adds no token
    request = session.build_request("GET", url, headers=headers, timeout=timeout)
    try:
        return closing(session.send(request, stream=True, follow_redirects=True))
    except Exception as error:
        if "Timeout" in type(error).__name__:
            _quiet_until[constants.ENDPOINT] = monotonic() + _QUIET_AFTER_TIMEOUT_S
        raise


def _check(response: _Response) -> None:
    if not response.is_success:
        raise OSError(f"the server answered {response.status_code} {response.reason_phrase}")


def _verify(file: HubFile, partial: Path) -> None:
    if file.sha256 is None:
        return
    with partial.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    if digest != file.sha256:
        partial.unlink()
        raise OSError("what arrived has the wrong SHA-256")


def _cause(error: Exception) -> str:
    from huggingface_hub.errors import OfflineModeIsEnabled

    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
