"""Say how to install what a plain install leaves out."""

from importlib.util import find_spec

from whoagain.errors import WhoagainError

_TRAIN_MODULES = ("torch", "transformers", "onnx", "safetensors")


def require_train_extra(job: str) -> None:
    if not all(map(find_spec, _TRAIN_MODULES)):
        raise WhoagainError(f'{job} needs the train extra: in a checkout, pip install ".[train]"')
