"""The commands of docs/call-centre.md, on a SYNTHETIC FreePBX export of the example calls."""

import csv
import re
import shlex
import shutil
from pathlib import Path

from support import CALLS, ROOT

GUIDE = (ROOT / "docs" / "call-centre.md").read_text("utf-8")
WHEN = {
    **{"mon-0912": "02-10", "wed-0847": "02-12", "fri-1122": "03-04"},
    **{"mon-1430": "03-03", "thu-1618": "03-06", "tue-1005": "03-30"},
}


def test_the_guide_leads_from_an_export_to_the_answer(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "builtin")
    lines = [re.search(r"^calldate,.*", GUIDE, re.MULTILINE)[0]]
    for n, (name, day) in enumerate(WHEN.items()):
        folder = Path("monitor/2026", *day.split("-"))
        folder.mkdir(parents=True)
        shutil.copy(CALLS / f"{name}.wav", folder / f"q-{n}.wav")
        lines.append(f"2026-{day} 09:00:00,0113496010{n},401,60,ANSWERED,id{n},q-{n}.wav")
    Path("cdr.csv").write_text("\n".join(lines))

    for command in re.findall(r"^whoagain (.*)", GUIDE, re.MULTILINE):
        done = run(*shlex.split(command))
        assert done.code == 0, done.err

    (march,) = csv.DictReader(Path("march/by_dst.csv").read_text("utf-8-sig").splitlines())
    assert [march[key] for key in ("dst", "calls", "called_back")] == ["401", "3", "1"]
    assert march["rate_by_number"] == "0.0000"
