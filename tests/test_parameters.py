import re

from support import ROOT

from whoagain.parameters import SECTIONS

SOURCE = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))


def test_the_file_and_the_code_name_the_same_parameters():
    """mypy cannot see into a section, so a misspelt name would fail only when it is reached."""
    used = set(re.findall(rf"(?<![\w.])({'|'.join(SECTIONS).upper()})\.([a-z_]+)", SOURCE))
    for name in re.findall(r"model\.parameters\.([a-z_]+)", SOURCE):
        used |= {("BUILTIN_ENCODER", name), ("NEURAL_ENCODER", name)}

    assert used == {(name.upper(), key) for name, own in SECTIONS.items() for key in vars(own)}
