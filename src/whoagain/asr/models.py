"""Find the Whisper model that the user names, and make it ready for CTranslate2, once."""

import hashlib
import json
import logging
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whoagain.errors import InputError, UsageError
from whoagain.runtime import hub
from whoagain.runtime.files import naming_failures

DEFAULT = "small"
VARIABLE = "WHOAGAIN_ASR_MODEL"

_SIZES = {
    **{size: size for size in ("tiny", "base", "small", "medium")},
    **{f"{size}.en": f"{size}.en" for size in ("tiny", "base", "small", "medium")},
    **{size: size for size in ("large-v2", "large-v3", "large-v3-turbo")},
    "large": "large-v3",
    "turbo": "large-v3-turbo",
}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_SMALL_FILES = re.compile(
    r"((generation_|preprocessor_)?config|tokenizer|model\.safetensors\.index)\.json"
    r"|vocabulary\.(json|txt)"
)
_MULTILINGUAL_TOKENS = 51_865  # all sizes before large-v3 share this tokenizer
_CONVERSION = 1  # raised when `convert` writes something else

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AsrModel:
    """A folder of the user's, or a repository on Hugging Face. Nothing is fetched until needed."""

    source: Path | str

    @classmethod
    def named(cls, choice: str | os.PathLike[str] | None = None) -> "AsrModel":
        """A size, a hub name or a folder. None means WHOAGAIN_ASR_MODEL, or else the default."""
        name = os.fspath(choice or os.environ.get(VARIABLE) or DEFAULT).strip()
        size = _SIZES.get(name.lower().removeprefix("openai/").removeprefix("whisper-"))
        path = Path(name).expanduser().absolute()
        if (path / "config.json").is_file() or (path.is_dir() and not size):
            return cls(path)
        if size:
            return cls(f"openai/whisper-{size}")
        if path.is_file():
            raise InputError(name, "a speech recognition model is a folder, not one file")
        if not _HUB_NAME.fullmatch(name):
            raise UsageError(
                f"the speech recognition model {name!r} is neither a folder, a Hugging Face name "
                "such as openai/whisper-small, nor tiny, base, small, medium, large or turbo"
            )
        return cls(name)

    @property
    def stamp(self) -> str | None:
        """Names these very weights. None if that is not known before they are downloaded."""
        if isinstance(self.source, Path):
            with naming_failures(self.source):
                files = {file.name: file.stat() for file in self.source.iterdir() if file.is_file()}
            version = str(sorted((name, s.st_size, s.st_mtime_ns) for name, s in files.items()))
        elif not (version := self._revision() or ""):
            return None
        digest = hashlib.sha256(ascii((self.source, version, _CONVERSION)).encode()).hexdigest()
        return f"{Path(self.source).name}-{digest[:16]}"

    def ready(self) -> Path | None:
        """The folder that faster-whisper opens, if nothing is left to download or convert."""
        if (stamp := self.stamp) and (converted := converted_folder() / stamp).is_dir():
            return converted
        folder = self._checkpoint()
        return folder if folder and _is_converted(folder) and not _lacks(folder) else None

    def fetch(self) -> Path:
        """Download and convert whatever is not `ready`."""
        if ready := self.ready():
            return ready
        folder = self._checkpoint()
        if isinstance(self.source, str) and (not folder or self._is_pinned or _lacks(folder)):
            folder = self._download(self.source)
        assert folder
        if lack := _lacks(folder):
            raise InputError(self.source, lack)
        return folder if _is_converted(folder) else self._convert(folder)

    @property
    def _is_pinned(self) -> bool:
        return self.source in hub.WHISPER

    def _revision(self) -> str | None:
        name = str(self.source)
        return hub.WHISPER[name][0].revision if self._is_pinned else hub.cached_revision(name)

    def _checkpoint(self) -> Path | None:
        if isinstance(self.source, Path):
            return self.source
        revision = self._revision()
        return hub.snapshot(self.source, revision) if revision else None

    def _download(self, repository: str) -> Path:
        if self._is_pinned:
            files = hub.WHISPER[repository]
        else:
            files = _needed(repository, hub.latest(repository, hub.WHISPER_BY_HAND))
        if not hub.cached(files[-1]):
            _logger.info("downloading %s for speech recognition, which is done once", repository)
        for file in files:
            hub.fetch(file)
        if not self._is_pinned:
            hub.hold_revision(repository, files[0].revision)
        return hub.snapshot(repository, files[0].revision)

    def _convert(self, checkpoint: Path) -> Path:
        from filelock import FileLock

        from whoagain.asr.conversion import convert

        tokenizer = _tokenizer(checkpoint)
        target = converted_folder() / str(self.stamp)
        draft = target.with_name(f"{target.name}.incomplete")
        with naming_failures(target.parent):
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_name(f"{target.name}.lock")):
                if not target.is_dir():  # another process may have made it meanwhile
                    _logger.info("converting %s, which is done once", self.source)
                    shutil.rmtree(draft, ignore_errors=True)
                    draft.mkdir()
                    convert(checkpoint, _weight_files(checkpoint), tokenizer, draft)
                    draft.rename(target)
        return target


def converted_folder() -> Path:
    """Under HF_HOME like the downloads, so that one folder takes every model to another machine."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "whoagain")


def _weight_files(folder: Path) -> list[str]:
    """The one safetensors file of a checkpoint, or the shards that its index lists."""
    index = folder / "model.safetensors.index.json"
    if (folder / "model.safetensors").is_file() or not index.is_file():
        return ["model.safetensors"]
    return sorted(set(_json(index).get("weight_map", {}).values()))


def _needed(repository: str, files: dict[str, hub.HubFile]) -> list[hub.HubFile]:
    """A repository often has its weights in several formats, and one is enough."""
    for pattern in (r"model\.bin", r"model\.safetensors", r"model-\d+-of-\d+\.safetensors"):
        if weights := [name for name in files if re.fullmatch(pattern, name)]:
            return [files[name] for name in (*filter(_SMALL_FILES.fullmatch, files), *weights)]
    raise InputError(repository, "it has neither model.safetensors nor CTranslate2's model.bin")


def _is_converted(folder: Path) -> bool:
    return (folder / "model.bin").is_file()


def _lacks(folder: Path) -> str | None:
    """Why a folder is no whole model."""
    needed = ["tokenizer.json"] if _is_converted(folder) else _weight_files(folder)
    missing = [name for name in ("config.json", *needed) if not (folder / name).is_file()]
    if missing == ["model.safetensors"] and any(folder.glob("pytorch_model*.bin")):
        return "its weights are pickled; load it in Transformers and call save_pretrained"
    return f"not a whole Whisper model: it has no {' and no '.join(missing)}" if missing else None


def _tokenizer(checkpoint: Path) -> Path:
    """A trainer's checkpoint often has none, and fine-tuning leaves it as it was."""
    config = _json(checkpoint / "config.json")
    if config.get("model_type") != "whisper":
        raise InputError(checkpoint, f"not a Whisper model, but {config.get('model_type')}")
    if (own := checkpoint / "tokenizer.json").is_file():
        return own
    if config.get("vocab_size") != _MULTILINGUAL_TOKENS:
        raise InputError(checkpoint, "it has no tokenizer.json; add that of its base model")
    return hub.fetch(next(f for f in hub.WHISPER["openai/whisper-tiny"] if f.name == own.name))


def _json(path: Path) -> dict[str, Any]:
    try:
        with naming_failures(path):
            return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(path, "not a JSON object, or damaged") from error
