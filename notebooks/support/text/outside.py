"""Call ASReview and buscarpy. ASReview needs an older pandas, so they get a virtual environment of their own.

It is made on first use, in the cache folder. ASREVIEW_PYTHON names the Python of one that you have already.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import Memory
from platformdirs import user_cache_path

REQUIREMENTS = ("asreview==3.0.8", "buscarpy==0.0.2")
SCRIPT = Path(__file__).with_name("asreview_side.py")


def call(function: str, **arguments: Any) -> Any:
    """Call a function of `asreview_side` there. Its result is kept for as long as the script is the same."""
    cached = Memory(_folder(), verbose=0).cache(_call)
    return cached(function, json.dumps(arguments), (*REQUIREMENTS, SCRIPT.read_text(encoding="utf-8")))


def _call(function: str, request: str, version: tuple[str, ...]) -> Any:
    command = [_python(), "-I", str(SCRIPT), function]
    env = os.environ | {"MPLBACKEND": "agg"}  # a notebook's own backend is not installed there
    with TemporaryDirectory() as cwd:  # importing ASReview leaves a file where it runs
        done = subprocess.run(
            command, input=request, stdout=subprocess.PIPE, text=True, check=True, env=env, cwd=cwd
        )
    return json.loads(done.stdout)


def _python() -> str:
    if named := os.environ.get("ASREVIEW_PYTHON"):
        return named
    folder = _folder() / "-".join(REQUIREMENTS).replace("==", "-")
    python, done = folder / ("Scripts" if os.name == "nt" else "bin") / "python", folder / "installed"
    if not done.exists():
        subprocess.run([sys.executable, "-m", "venv", str(folder)], check=True)
        subprocess.run([str(python), "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
        done.touch()
    return str(python)


def _folder() -> Path:
    return Path(os.environ.get("CAAL_CACHE") or user_cache_path("caal")).expanduser() / "asreview"
