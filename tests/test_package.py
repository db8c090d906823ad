"""The package as a user installs it: outside the checkout, with no extras. Needs the package index."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.package
TOP = Path(__file__).parent.parent
TRIAL = """
import sys
from importlib.util import find_spec

import caal_core
from caal_core import ActiveLearner, read_table, sweep

assert caal_core.__file__.startswith(sys.prefix), caal_core.__file__
assert not any(map(find_spec, ["distributed", "jupyterlab", "papermill", "pytest", "skactiveml", "support"]))

results = sweep("bcancer", "caal", cycles=10, runs=2, n_jobs=1)
assert len(results) == 22 and results.gmean.mean() > 0.7

import pandas as pd

table = pd.DataFrame({"a": [1.5, 2.5, 4.0], "b": [3.5, 1.5, 2.0], "class": [1, 0, 1]})
table.to_csv("t.csv", sep=";", decimal=",", index=False, encoding="utf-16")
table.to_excel("t.xlsx", index=False)
table.to_parquet("t.parquet")
with open("t.arff", "w") as file:
    file.write("@relation t\\n" + "".join(f"@attribute {name} numeric\\n" for name in table) + "@data\\n")
    file.write(table.to_csv(index=False, header=False))
with open("t.libsvm", "w") as file:
    file.writelines(f"{label:.0f} 1:{a} 2:{b}\\n" for a, b, label in table.to_numpy())
for kind in ("csv", "xlsx", "parquet", "arff", "libsvm"):
    columns = read_table(f"t.{kind}").to_numpy(float).T.tolist()
    assert sorted(columns) == sorted(table.to_numpy().T.tolist()), kind

from caal_core.labelling import Labeller

widget = Labeller(ActiveLearner(table[["a", "b"]]))
assert widget.row in range(3) and widget._esm and widget._css
"""


def run(*command, cwd):
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "CAAL_DATA")
    }
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def newest_python():
    command = ["python3.15", "-c", "import sys; print(sys.executable)"]
    found = (
        shutil.which(command[0]) and subprocess.run(command, cwd="/", capture_output=True, text=True).stdout
    )
    assert found or not os.environ.get("CI"), "CI tests the package on Python 3.15."
    return (found or sys.executable).strip()


def test_the_installed_wheel_sweeps_reads_labels_and_runs_the_readme(tmp_path):
    python = tmp_path / "environment" / "bin" / "python"
    run(newest_python(), "-m", "venv", python.parents[1], cwd=tmp_path)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, TOP, cwd=tmp_path)
    run(python, "-m", "pip", "install", "--no-compile", next(tmp_path.glob("*.whl")), cwd=tmp_path)
    run(python, "-c", TRIAL + readme_example(), cwd=tmp_path)


def readme_example():
    """With a file for it, and the one answer that a person would give in the widget."""
    example = re.search(r"```python\n(.*?)```", (TOP / "README.md").read_text(), re.DOTALL)[1]
    rows = [f"{i / 7},ticket {i} is about a lost card,ok" for i in range(40)]
    return "\n".join(
        [
            f"open('my.csv', 'w').write({'\n'.join(['amount,note,outcome', *rows])!r})",
            example.replace("\nexport(", "\nlearner.teach(learner.query(2), ['a', 'b'])\nexport("),
            "assert set(pd.read_csv('predictions.csv').label) == {'a', 'b'}",
        ]
    )
