"""The docs' code runs as it stands, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tfgnn_agg.cli import arguments
from tfgnn_agg.data.source import Source

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("saved_models/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / f"{page.stem}.py"  # AutoGraph reads a function's source from its file.
    script.write_text("\n".join(blocks(page, "python")))
    names = {"__name__": "example"}
    exec(compile(script.read_text(), script, "exec"), names)
    assert "tfgnn_agg" in names


def test_commands_have_valid_options(monkeypatch):
    monkeypatch.setattr(Source, "check_paths", lambda _: None)  # The files are the reader's own.
    text = "\n".join(block for page in PAGES for block in blocks(page, "(?:sh|text|console)")).replace("\\\n", " ")
    commands = re.findall(r"(?<![\w/-])tfgnn-agg (.*)", text)
    assert len(commands) > 10
    for command in commands:
        assert arguments.parse(shlex.split(command, comments=True))


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
