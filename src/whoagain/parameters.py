"""The numbers that change answers, by stage. `parameters.toml` has their values and reasons."""

import tomllib
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_suffix(".toml")


class Section:
    """One table of the file, as attributes. Only `lab.refit` sets them, to try other values."""

    def __init__(self, table: dict[str, Any]) -> None:
        for name, entry in table.items():
            setattr(self, name, entry["value"] if isinstance(entry, dict) else entry)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{FILE.name} has no {name} in this section")


SECTIONS = {name: Section(table) for name, table in tomllib.loads(FILE.read_text("utf-8")).items()}

BUILTIN_ENCODER = SECTIONS["builtin_encoder"]
NEURAL_ENCODER = SECTIONS["neural_encoder"]
VAD = SECTIONS["vad"]
RECOGNITION = SECTIONS["recognition"]
DTMF = SECTIONS["dtmf"]
CHANNELS = SECTIONS["channels"]
MIXING = SECTIONS["mixing"]
TRACKS = SECTIONS["tracks"]
FINGERPRINTS = SECTIONS["fingerprints"]
PROMPTS = SECTIONS["prompts"]
SENTENCES = SECTIONS["sentences"]
PROFILES = SECTIONS["profiles"]
TIMING = SECTIONS["timing"]
COUNTING = SECTIONS["counting"]
DECODER = SECTIONS["decoder"]
FUSION = SECTIONS["fusion"]
AUDIO_CONFIDENCE = SECTIONS["audio_confidence"]
ALIGNMENT = SECTIONS["alignment"]
SEGMENTATION = SECTIONS["segmentation"]
SPEAKER_CLUSTERING = SECTIONS["speaker_clustering"]
DIARIZER = SECTIONS["diarizer"]
NAMES = SECTIONS["names"]
SCENES = SECTIONS["scenes"]
REVIEW = SECTIONS["review"]
PARTIES = SECTIONS["parties"]
ROLES = SECTIONS["roles"]
AGENTS = SECTIONS["agents"]
NORMALISATION = SECTIONS["normalisation"]
STRANGERS = SECTIONS["strangers"]
LINKAGE = SECTIONS["linkage"]
RELINKING = SECTIONS["relinking"]
CONTEXT = SECTIONS["context"]
DECISION = SECTIONS["decision"]
LEGS = SECTIONS["legs"]
ENROLMENT = SECTIONS["enrolment"]
