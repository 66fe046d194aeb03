"""Every block of commands or Python in the README and the manual."""

import ast
import functools
import re
import shlex
import shutil
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import nisure
from nisure.cli import app, main
from tests.docs.study import variables, write_study

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]
WALKTHROUGHS = [page for page in PAGES if "walkthroughs" in page]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
LANGUAGES = ("sh", "python")
# Text that marks a command, or a whole Python block, as one that cannot run here.
PARSED_ONLY = {
    "python3 run.py": "installs a new environment; tests/studies runs the demo",
    "python3 -m venv": "installs a peer",
    "python -m benchmarks": "takes minutes",
    "python -m validation": "takes minutes",
    "nisure reproduce": "takes minutes, or downloads; tests/studies and tests/power run each at a smaller size",
    "$SLURM_ARRAY_TASK_ID": "needs SLURM",
    "$label": "needs SLURM",
    "SLURMCluster": "needs SLURM",
}
SECTIONS_PARSED_ONLY = {"## Validating on ADNI and OASIS-3": "needs data that are given only on application"}


def blocks(page):
    """Each block's language and code, and whether its section can run."""
    text = (ROOT / page).read_text(encoding="utf-8")
    for block in FENCE.finditer(text):
        headings = re.findall(r"^## .*", text[: block.start()], re.MULTILINE)
        yield block[1], block[2], not (headings and headings[-1] in SECTIONS_PARSED_ONLY)


def execute(language, code, can_run, namespace):
    if language == "python":
        tree = ast.parse(code)
        if can_run and not any(mark in code for mark in PARSED_ONLY):
            exec(compile(tree, "example", "exec"), namespace)
        return
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if not can_run or any(mark in line for mark in PARSED_ONLY):
            parse(words)
        elif words:
            assert words[0] == "nisure", f"neither run nor in PARSED_ONLY: {line}"
            main([match for word in words[1:] for match in expanded(word)])


def parse(words):
    match words:
        case ["python3", "run.py", "test", *_]:
            pass
        case ["nisure", *arguments] | ["python3", "run.py", *arguments]:
            app.parse_args(arguments)
        case ["python", "-m", module, *_]:
            assert find_spec(module)


def expanded(word):
    return sorted(map(str, Path().glob(word))) if "*" in word else [word]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_study(folder, np.random.default_rng(0))
    return folder


@pytest.fixture(autouse=True)
def coarse_figures(monkeypatch):
    monkeypatch.setattr("nisure.report.page.PRINT_DPI", 30)


@pytest.fixture
def shortened(monkeypatch, study):
    """Cut the work that small inputs do not: training steps, pools of relabellings, and the size of the template."""
    placed = {"voxel_mm": 4, "aligned_to": study / "scanned.nii"}
    for module, name, options in (
        ("anomaly.change.api", "change_map", placed),
        ("anomaly.change.cohort", "change_maps", placed),
        ("anomaly.fit", "fit_normative", {"epochs": 2}),
        (
            "decoding.normality.audit",
            "audit_normality",
            {"n_permutations": 200, "n_distributions": 10, "distribution_size": 50},
        ),
    ):
        function = _with_options(getattr(nisure, name), options)
        monkeypatch.setattr(import_module(f"nisure.{module}"), name, function)
        monkeypatch.setitem(vars(nisure), name, function)
    for network in (nisure.ICWGAN, nisure.MLPGAN):
        for name, recipe in network.presets.items():
            monkeypatch.setitem(network.presets, name, replace(recipe, steps=3))
    monkeypatch.setattr(nisure.ICWGAN, "draws_for_a_mean", 64)
    monkeypatch.setitem(nisure.power_curves.__wrapped__.__kwdefaults__, "n_trials", 2)


def _with_options(function, options):
    return functools.wraps(function)(lambda *data, **given: function(*data, **given | options))


@pytest.mark.parametrize("page", WALKTHROUGHS)
def test_a_walkthrough_runs_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in blocks(page):
        execute(*block, namespace)


@pytest.mark.usefixtures("shortened")
@pytest.mark.parametrize(
    ("page", "language"),
    sorted({(page, language) for page in PAGES if page not in WALKTHROUGHS for language, *_ in blocks(page)}),
)
def test_a_pages_examples_run_in_order(page, language, study, tmp_path, monkeypatch, rng):
    assert language in LANGUAGES
    made_by_the_page = ["change"] * (page == "docs/change.md")
    monkeypatch.chdir(shutil.copytree(study, tmp_path / "study", ignore=shutil.ignore_patterns(*made_by_the_page)))
    namespace = variables(rng)
    for block in blocks(page):
        if block[0] == language:
            execute(*block, namespace)


def test_a_wrong_option_fails_even_where_it_is_only_parsed():
    with pytest.raises(Exception, match="--absent"):
        execute("sh", "nisure reproduce power --absent", True, {})


def test_the_reference_has_every_public_name_and_command():
    reference = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert {name for name in nisure.__all__ if f"::: nisure.{name}\n" not in reference} == {"__version__"}
    assert all(f"`{name}" in reference for name in app if not name.startswith("-"))


def test_the_readme_links_to_every_page_and_to_nothing_absent():
    targets = set(re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8")))
    assert set(PAGES) - targets == {"README.md", "docs/index.md"}
    assert [target for target in targets if not (ROOT / target).exists()] == []
