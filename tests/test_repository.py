"""What the repository promises about its notebooks, its dependencies and its manual."""

import ast
import inspect
import json
import os
import pkgutil
import re
import subprocess
import sys
import tomllib
from importlib import import_module, metadata
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

TOP = Path(__file__).parent.parent
PROJECT = tomllib.loads((TOP / "pyproject.toml").read_text())["project"]
REQUIRED = [
    Requirement(line)
    for lines in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
    for line in lines
]
MACHINE_PATH = re.compile(
    r"(?<![\w./-])/(home|Users|root|tmp|work|opt|usr|var)/|site-packages|\b[A-Z]:\\\\Users"
)


@pytest.fixture(params=sorted((TOP / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def notebook(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def code_cells(notebook):
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell["outputs"]]


def test_a_notebook_is_stored_as_run_from_top_to_bottom(notebook):
    counts = [cell["execution_count"] for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert outputs(notebook)
    assert not [
        out for out in outputs(notebook) if out["output_type"] == "error" or out.get("name") == "stderr"
    ]


def test_a_notebook_has_at_most_one_parameters_cell_and_saves_nothing_by_default(notebook):
    cells = [cell for cell in code_cells(notebook) if "parameters" in cell["metadata"].get("tags", [])]
    assert len(cells) <= 1
    assert notebook["metadata"].get("caal", {}).get("profile", "paper") in ("paper", "extended", "tool")
    assert not {"jupytext", "papermill"} & notebook["metadata"].keys()
    defaults = {}
    for cell in cells:
        exec("".join(cell["source"]), defaults)
    assert (defaults.get("profile", "demo"), defaults.get("output")) == ("demo", None)


def test_a_notebook_holds_no_machine_path_or_progress_bar(notebook):
    for output in outputs(notebook):
        output.get("data", {}).pop("image/png", None)
    text = json.dumps(notebook)
    assert not MACHINE_PATH.search(text)
    assert not re.search(r"\d+%\||run/s", text)


def test_committed_figures_stay_small():
    assert sum(path.stat().st_size for path in (TOP / "figures").glob("*.*")) < 25e6


def test_the_conda_environment_has_our_python_and_every_extra_at_the_pinned_versions():
    *conda, pip = yaml.safe_load((TOP / "environment.yml").read_text())["dependencies"]
    version, extras = (
        (TOP / ".python-version").read_text().strip(),
        ",".join(PROJECT["optional-dependencies"]),
    )
    assert f"python={version}" in conda and PROJECT["requires-python"] == f">={version}"
    assert pip["pip"] == ["--constraint constraints.txt", f"--editable .[{extras}]"]


def test_the_constraints_pin_every_dependency_by_name_and_version_alone():
    lines = [line for line in (TOP / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines)
    pins = dict(line.split("==") for line in lines)
    for each in REQUIRED:
        assert each.specifier.contains(pins[canonicalize_name(each.name)]), each


def test_the_citation_names_this_version_and_both_papers():
    citation = yaml.safe_load((TOP / "CITATION.cff").read_text())
    assert citation["version"] == PROJECT["version"]
    assert [paper["authors"][0]["family-names"] for paper in citation["references"]] == ["Cao", "Sun"]


def imports(path):
    """The modules that a file imports, at its top or in a function, but not for type checking alone."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [
        node for node in tree.body if "TYPE_CHECKING" not in ast.dump(getattr(node, "test", ast.Pass()))
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (
                [node.module] if isinstance(node, ast.ImportFrom) else (name.name for name in node.names)
            )


def test_the_package_imports_what_it_declares_and_nothing_else():
    used = {module.partition(".")[0] for path in TOP.glob("caal_core/**/*.py") for module in imports(path)}
    providers = metadata.packages_distributions()
    assert "support" not in used
    needed = {
        canonicalize_name(providers[name][0]) for name in used - sys.stdlib_module_names - {"caal_core"}
    }
    assert needed <= {canonicalize_name(each.name) for each in REQUIRED}
    assert {canonicalize_name(Requirement(line).name) for line in PROJECT["dependencies"]} <= needed | {
        "jinja2"
    }  # for pandas


CORE = ["parts", "cycle", "sources", "caal", "queries", "models", "solvers"]


def test_the_core_is_small_and_loads_nothing_else():
    files = [
        path for path in TOP.glob("caal_core/**/*.py") if Path(path.relative_to(TOP).parts[1]).stem in CORE
    ]
    assert sum(len(path.read_text(encoding="utf-8").splitlines()) for path in files) < 4_000
    modules = [".".join(path.relative_to(TOP).with_suffix("").parts) for path in files]
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=TOP, capture_output=True, text=True, check=True)
    ours = {name.split(".")[1] for name in loaded.stdout.split() if name.startswith("caal_core.")}
    assert ours == set(CORE)


def test_every_signature_can_be_shown():
    """Showing one evaluates its annotations, so none may name what is imported for type checking alone."""
    shown = 0
    for found in pkgutil.walk_packages([str(TOP / "caal_core")], "caal_core."):
        for value in vars(import_module(found.name)).values():
            if getattr(value, "__module__", None) == found.name:
                members = vars(value).values() if inspect.isclass(value) else [value]
                shown += len([inspect.signature(each) for each in members if inspect.isfunction(each)])
    assert shown > 500


def test_make_says_in_one_line_that_a_python_is_too_old(tmp_path):
    old = tmp_path / "python"
    old.write_text(f"#!{sys.executable}\nimport sys\nsys.version_info = (3, 13, 0)\nexec(sys.argv[2])\n")
    old.chmod(0o755)
    command = ["make", "--no-print-directory", "figures", f"PYTHON={old}", f"VENV={tmp_path / 'venv'}"]
    done = subprocess.run(command, cwd=TOP, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})
    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode and "Python 3.14 or newer is needed" in line
