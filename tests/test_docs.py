"""The manual: its links lead somewhere, and each guide's commands run as they stand."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from knowsvc.engines.local.engine import LocalEngine
from knowsvc.entrypoints.cli.main import app
from knowsvc.settings import Settings
from tests.support import servers
from tests.support.servers import ROOT, SMALL_MODEL

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The test has its environment and its server already.
SET_UP = re.compile(r"^(source|pip install|python3 -m venv|make|knowsvc serve) .*\n", re.MULTILINE)
# What each guide must print on SmolLM2-135M.
RESULTS = {
    "support-bot": ["abstained at", "Let me find a colleague", "eval-shop", "releases promote"],
    "logs": ["line 5", "The weakest replies", "Vienna"],
    "extraction": ["invoice_number = ", "check 0.", "eval-orders"],
    "agent": ["say at 0.", "Which order do you mean?"],
    "stronger-model": ["The first model: ", "The stronger model: ", "At 0.0, 0% go on", "At 0.9, "],
    "own-model": ["works", '"calibrating":null', "eval-starter"],
    "review": ['"answer": "Antonin Magne"', "labels.jsonl"],
    "training": ["The gate: passed", "I don't know the answer", "Release base is active"],
}


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def anchors_of(page):
    tokens = tokens_of(page)
    titles = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    broken, linked = [], set()
    for page in PAGES:
        inline = (child for token in tokens_of(page) for child in token.children or ())
        for link in filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if "://" not in link and not (target.exists() and (not anchor or anchor in anchors_of(target))):
                broken.append(f"{page.name}: {link}")
            linked |= {target} if page == PAGES[0] else set()
    assert not broken
    assert not set(PAGES[1:]) - linked
    assert {page.stem for page in (ROOT / "docs/guides").glob("*.md")} == RESULTS.keys()


def check_set_up(line):
    program, *arguments = shlex.split(line.partition(" -- ")[0])
    if program == "make":
        assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
    elif program == "knowsvc":
        get_command(app).commands["serve"].make_context("serve", arguments[1:])


def follow(name, model, home, folder, stand_ins=()):
    """Its blocks in order, in one shell, against a server of its own."""
    settings, script = (
        Settings(model=model, home=home, port=servers.free_port(), auto_calibrate=False),
        ["set -eo pipefail"],
    )
    for token in tokens_of(ROOT / f"docs/guides/{name}.md"):
        code = re.sub(r"127\.0\.0\.1:800[01]", f"127.0.0.1:{settings.port}", token.content)
        if token.info == "python":
            script.append(f"python - <<'BLOCK'\n{code}BLOCK")
        elif token.info == "sh":
            for line in SET_UP.finditer(code):
                check_set_up(line[0])
            script.append(SET_UP.sub("", code))
    text = "\n".join(script)
    for written, used in stand_ins:
        text = text.replace(written, used)
    shutil.copytree(ROOT / "examples", folder / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = servers.environment(home) | {"PATH": path, "KNOWSVC_PORT": str(settings.port)}
    env["KNOWSVC_URL"] = f"http://127.0.0.1:{settings.port}"
    with closing(LocalEngine(settings)) as engine, servers.serving_here(engine, settings):
        ended = subprocess.run(["bash", "-c", text], cwd=folder, env=env, capture_output=True, text=True, timeout=900)
    printed = ended.stdout + ended.stderr
    assert ended.returncode == 0, printed
    assert [result for result in RESULTS[name] if result not in printed] == [], printed


@pytest.mark.parametrize("name", sorted(RESULTS.keys() - {"training"}))
def test_a_guide_runs_to_its_result(name, home, tmp_path):
    shorter = [("--limit 100", "--limit 4"), ("--record runs", "--limit 40 --max-tokens 16 --record runs")]
    follow(name, SMALL_MODEL, home, tmp_path, shorter)


def test_the_training_guide_runs_to_its_result(taught, home, tmp_path):
    model, questions = map(str, taught)
    follow("training", model, home, tmp_path, [("esma starter", f"esma {questions} --max-tokens 4 --steps 60")])
