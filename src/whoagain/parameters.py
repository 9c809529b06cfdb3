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
SCENES = SECTIONS["scenes"]
REVIEW = SECTIONS["review"]
PARTIES = SECTIONS["parties"]
ROLES = SECTIONS["roles"]
AGENTS = SECTIONS["agents"]
NORMALISATION = SECTIONS["normalisation"]
LINKAGE = SECTIONS["linkage"]
CONTEXT = SECTIONS["context"]
DECISION = SECTIONS["decision"]
LEGS = SECTIONS["legs"]
ENROLMENT = SECTIONS["enrolment"]

# Of a store's history.
vars(PROMPTS).update(examples=3, min_example_frames=12, min_new_share=0.3)
vars(PROMPTS).update(max_new_examples=30, max_examples=300)
vars(ROLES).update(earlier_calls=20, sure_usual_side=1.5)
vars(ROLES).update(earlier_agent_log_ratio=3.0, same_sound_cosine=0.98)
vars(AGENTS).update(max_remembered_calls=200, max_guessed_calls=30, max_reread_calls=60)
