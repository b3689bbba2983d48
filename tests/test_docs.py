"""The manual stays true: its commands run, its links lead somewhere, its references are whole."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

import sensimnet as sn
from benchmarks.__main__ import BENCHMARKS
from sensimnet.cli import app
from sensimnet.scenario import values
from sensimnet.scenario.messages import known_keys
from sensimnet.scenario.schema import Scenario
from sensimnet.study import results

ROOT = Path(__file__).parents[1]
MOST_PAGES, MOST_WORDS = 20, 24_000
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text_of(name):
    return (ROOT / "docs" / "reference" / name).read_text(encoding="utf-8")


def blocks(page):
    text = page.read_text(encoding="utf-8")
    return re.findall(r"^```(sh|python|toml|output)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def run_shell(code):
    """Run a block and print its output. Plain `sensimnet` lines run in this process, for speed."""
    lines = code.replace("\\\n", " ").splitlines()
    if all(line.startswith("sensimnet ") and not set("$|>&;") & set(line) for line in lines):
        for line in lines:
            done = CliRunner().invoke(
                app, shlex.split(line, comments=True)[1:], catch_exceptions=False
            )
            assert done.exit_code == 0, f"{line}\n{done.stderr}"
            print(done.stdout)
    else:
        done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        print(done.stdout)


def shows(printed, quoted):
    """Tell whether the quoted output was printed, spacing aside; `...` stands for any text."""
    pieces = (re.escape(" ".join(piece.split())) for piece in quoted.split("..."))
    return re.search(".*".join(pieces), " ".join(printed.split())) is not None


def figures_in(text):
    return set(re.findall(r"\d(?:[\d,.]*\d)?", text))


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_page_works_word_for_word_in_an_empty_folder(page, tmp_path, monkeypatch, capsys):
    """An `output` block quotes the block before it, and a figure in bold quotes any of them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names, printed = {"__name__": "__main__"}, []
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            run_shell(code)
        elif language == "output":
            assert shows(printed[-1], code), printed[-1]
        else:
            assert Scenario.model_validate(tomllib.loads(code)).format == 1
        printed.append(capsys.readouterr().out)
    printed += [lesson.read_text("utf-8") for lesson in tmp_path.glob("results/demo/*.html")]
    bold = re.findall(r"\*\*(\d[^*]*)\*\*", page.read_text(encoding="utf-8"))
    assert figures_in(" ".join(bold)) - figures_in(" ".join(printed)) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = target.partition("#")
        there = page.parent / path if path else page
        assert there.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", there.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_manual_stays_short():
    text = " ".join(page.read_text(encoding="utf-8") for page in PAGES[1:])
    words = re.findall(r"[^\s|]*[^\W_][^\s|]*", re.sub(r"<!--.*?-->", "", text))
    assert len(PAGES) <= MOST_PAGES
    assert len(words) <= MOST_WORDS


def test_every_benchmark_has_a_place_in_the_manual():
    text = " ".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert set(re.findall(r"<!-- measured: (\w+)", text)) >= set(BENCHMARKS)


def test_the_readme_quotes_only_measured_figures():
    readme, *pages = (page.read_text(encoding="utf-8") for page in PAGES)
    headlines = readme.partition("## Headline figures")[2].partition("\n## ")[0]
    measured = re.findall(r"<!-- measured: .*?-->(.*?)<!-- end", " ".join(pages), re.DOTALL)
    assert figures_in(headlines)
    assert figures_in(headlines) - figures_in(" ".join(measured)) == set()


def test_the_code_names_only_pages_that_exist():
    files = [path for folder in ("sensimnet", "scenarios") for path in (ROOT / folder).rglob("*")]
    sources = [path for path in files if path.suffix in (".py", ".toml", ".jinja")]
    text = " ".join(path.read_text(encoding="utf-8") for path in sources)
    assert [name for name in re.findall(r"docs/\S+\.md", text) if not (ROOT / name).exists()] == []


def test_the_architecture_names_only_files_that_exist():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"`(\w+/[\w/.]*)`", text)
    assert named
    assert [
        n for n in named if not ((ROOT / "sensimnet" / n).exists() or (ROOT / n).exists())
    ] == []


def test_the_generated_tables_and_schemas_are_those_of_the_code():
    check = [sys.executable, ROOT / "docs" / "generate.py", "--check"]
    done = subprocess.run(check, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_scenario_reference_explains_every_key():
    explained = set()
    for section in text_of("scenario.md").split("\n### `")[1:]:
        table = section.partition("`")[0]
        names = re.findall(r"^\|`([\w.]+)`.*\|[^|\n]+\|$", section, re.MULTILINE)
        explained |= {table, *(f"{table}.{name}" for name in names)}
    keys = {".".join(key).replace(".NAME", "") for key in known_keys()}
    assert explained == {key for key in keys if not re.match(r"budget\.\w+\.", key)}


def test_the_scenario_reference_has_every_limit():
    stated = set(re.findall(r"\|([\d,]+)\|$", text_of("scenario.md"), re.MULTILINE))
    assert stated == {f"{most:,}" for name, most in vars(values).items() if name.startswith("MAX_")}


def test_the_results_reference_has_every_field():
    named = set(re.findall(r"`(\w+)`", text_of("results.md")))
    records = [each for each in vars(results).values() if isinstance(each, type)]
    fields = {
        name for each in records if issubclass(each, results.Record) for name in each.model_fields
    }
    assert fields - named == set()


def test_the_command_reference_has_every_command_flag_and_python_name():
    text, commands = text_of("commands.md"), typer.main.get_command(app).commands
    flags = {flag for each in commands.values() for part in each.params for flag in part.opts}
    assert [name for name in commands if f"`sensimnet {name}" not in text] == []
    assert [flag for flag in flags if flag.startswith("--") and f"`{flag}" not in text] == []
    assert [name for name in sn.__all__ if f"`{name}" not in text] == []
