"""The Python examples in README.md and docs/ run, and the pages' links lead somewhere.

A page's `python` blocks run in order and share their names, in a folder that holds a copy of examples/.
A block that cannot run here, such as one that needs a cluster, is fenced as `py`; it must still be valid Python.
"""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```(python|py)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
LINK = re.compile(r"\]\(([^)#:\s]+)(?:#[^)]*)?\)")


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if BLOCK.search(text)])
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = PAGES[page], {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback points into the page
        code = compile(lines_above + block[2], str(ROOT / page), "exec")
        if block[1] == "python":
            exec(code, names)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    targets = LINK.findall(CODE.sub("", PAGES[page]))
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []
