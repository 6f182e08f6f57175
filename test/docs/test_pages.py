"""Static checks of the README, CONTRIBUTING.md and docs/."""

import re
import runpy
import shlex
import tomllib
from importlib import import_module
from itertools import takewhile

import pytest
import yaml
from as_written import PAGES, ROOT, read_commands

from cvae_dmp_planner.cli import VERBS, make_parser
from cvae_dmp_planner.settings import read_parameter_file

PACKAGE_DIRECTORY, REFERENCE_DIRECTORY = ROOT / "cvae_dmp_planner", ROOT / "docs/reference"
ALL_TEXT = "".join(page.read_text() for page in PAGES)
ARCHITECTURE_TEXT = (ROOT / "docs/architecture.md").read_text()
LAYER_ROW = re.compile(r"^\| `(\w+)(?:/|\.py)` \|(.*)", re.M)
SOURCE_PATH = re.compile(r"`([\w/]+(?:\.py|/)|config/[\w/.]+)`")
# Directories of a user's data or workspace.
EXTERNAL_PATH_PREFIXES = ("reach/", "recordings/", "src/")

parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@parametrize_pages
def test_relative_links_and_anchors_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked_path = page.parent / target if target else page
        assert linked_path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", linked_path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@parametrize_pages
def test_source_paths_exist(page):
    missing_paths = [
        path
        for path in SOURCE_PATH.findall(LAYER_ROW.sub("", page.read_text()))
        if not path.startswith(EXTERNAL_PATH_PREFIXES)
        and not any((directory / path).exists() for directory in (ROOT, PACKAGE_DIRECTORY))
    ]
    assert missing_paths == []


def test_architecture_lists_layers_in_import_order():
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    layers = [layer for layer, _ in LAYER_ROW.findall(ARCHITECTURE_TEXT)]
    assert ["__main__", *reversed(layers)] == contract["layers"]


def test_architecture_layer_files_exist():
    paths = [
        f"{layer}/{path}"
        for layer, description in LAYER_ROW.findall(ARCHITECTURE_TEXT)
        for path in SOURCE_PATH.findall(description)
    ]
    assert "planning/pipeline.py" in paths
    assert [path for path in paths if not (PACKAGE_DIRECTORY / path).exists()] == []


def test_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in readme] == []


def test_pages_named_in_source_exist():
    paths = [
        path
        for pattern in ("cvae_dmp_planner/**/*.py", "benchmarks/*.py", "config/**/*.yaml")
        for path in ROOT.glob(pattern)
    ]
    pages = {page for path in paths for page in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert [page for page in sorted(pages) if not (ROOT / page).exists()] == []


def test_generated_pages_are_current():
    for name, expected in runpy.run_path(str(ROOT / "tools/generate_reference.py"))[
        "generate_pages"
    ]().items():
        assert (REFERENCE_DIRECTORY / name).read_text() == expected, "run tools/generate_reference.py"


def test_parameter_reference_gives_every_default():
    text = (REFERENCE_DIRECTORY / "parameters.md").read_text()
    documented = dict(re.findall(r"^\| `(\w+)` \| `(.*?)`", text, re.M))
    defaults = {
        name: value
        for path in (ROOT / "config").glob("*.yaml")
        for name, value in read_parameter_file(path).items()
        if "." not in name  # the simulated cell's boxes
    }
    assert documented.keys() == defaults.keys()
    for name, expected in defaults.items():
        assert yaml.safe_load(documented[name]) == pytest.approx(expected), name


def test_ros_reference_lists_every_error_code():
    table = (REFERENCE_DIRECTORY / "ros.md").read_text().partition("## Error codes")[2]
    for path in (ROOT / "srv/GenerateTrajectory.srv", ROOT / "action/ExecuteTrajectory.action"):
        for code in re.findall(r"^uint8 (\w+)=[1-9]", path.read_text(), re.M):
            assert f"`{code}`" in table, code


def test_documented_commands_parse():
    help_text = "".join(import_module(f"cvae_dmp_planner.cli.{verb}").__doc__ for verb in VERBS)
    help_lines = re.findall("^  (cvae-dmp .*)", help_text.replace("\\\n", ""), re.M)
    commands = [shlex.split(line) for line in help_lines]
    for command in commands + [command for page in PAGES for command in read_commands(page, "cvae-dmp")]:
        arguments = takewhile(lambda argument: argument not in (">", "|"), command[1:])
        assert make_parser().parse_args(list(arguments)).run


def test_documented_scripts_and_options_exist():
    for script, options in re.findall(r"python ((?:benchmarks|examples|tools)/\w+\.py)([^`\n]*)", ALL_TEXT):
        source = (ROOT / script).read_text()
        assert all(f'"{option}"' in source for option in re.findall(r"--[\w-]+", options)), script
