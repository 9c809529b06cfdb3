import re
import shlex
import shutil

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_python_examples_run(code, monkeypatch):
    monkeypatch.chdir(ROOT)

    exec(code, {})


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda page: page.name
)
def test_commands_print_what_the_page_shows(page, run, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHOAGAIN_VOICE_MODEL", "builtin")
    shown = "".join(re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL))

    for example in shown.split("$ whoagain ")[1:]:
        command, *lines = example.splitlines()
        done = run(*shlex.split(command))

        assert done.code == 0, done.err
        for line in lines:
            assert re.search(re.escape(line).replace(r"\.\.\.", ".*"), done.out + done.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
