import os
import subprocess
import sys

# It stops short of the import if that would switch the telemetry on.
SCRIPT = """
import os, sys

def check(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

sys.addaudithook(check)
from whoagain.audio.vad import load_vad
load_vad()
assert "onnxruntime" in sys.modules
"""


def test_onnx_runtime_starts_without_telemetry(tmp_path):
    inherited = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    folders = dict.fromkeys(("TMPDIR", "HOME", "XDG_CACHE_HOME"), str(tmp_path))

    subprocess.run([sys.executable, "-c", SCRIPT], env=inherited | folders, check=True)

    assert not [*tmp_path.rglob(".ses")]  # its session's id
