import os
import subprocess
import sys
import threading
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from caal_core.data.text.embedding import Embedder
from caal_core.methods import METHODS, Method
from caal_core.study import sources, workers
from caal_core.study.cache import RunCache
from caal_core.study.cache_keys import fingerprint
from caal_core.study.sweep import sweep
from support.caal.observers import augmented_rows

X, y = make_classification(100, 4, random_state=0)


@pytest.fixture
def computed(monkeypatch):
    """The runs that have been computed rather than loaded."""
    titles, call = [], workers.Job.__call__
    monkeypatch.setattr(
        workers.Job, "__call__", lambda task, data: titles.append(task.title) or call(task, data)
    )
    return titles


@pytest.fixture
def run(tmp_path):
    def run(methods="margin", data=(X, y), **options):
        options = {"cycles": 3, "runs": 1, "n_jobs": 1, "cache": tmp_path, "progress": False} | options
        return sweep({"toy": data}, methods, **options)

    return run


@pytest.fixture
def edit(monkeypatch, tmp_path):
    """Change a module's source, as a process started afterwards would see it."""

    def edit(module, change, restart=True):
        module = module if module.startswith("support") else f"caal_core.{module}"
        source = change(sources.SOURCES[module])
        (tmp_path / module).write_bytes(source)
        monkeypatch.setitem(sources._PATHS, module, tmp_path / module)
        if restart:
            monkeypatch.setitem(sources.SOURCES, module, source)
            sources.code_digest.cache_clear()

    yield edit
    sources.code_digest.cache_clear()


def in_a_notebook(code):
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    return namespace["part"]


def late_note(learner, y_pool):
    return {"late": 1} if len(learner.labels) > 12 else {}


def test_a_longer_run_serves_a_shorter_request(run, computed):
    whole = run(cycles=6, runs=2, observe=late_note)
    pd.testing.assert_frame_equal(run(cycles=6, runs=2, observe=late_note), whole)
    short = run(cycles=2, observe=late_note)
    assert len(computed) == 2
    pd.testing.assert_frame_equal(short, run(cycles=2, observe=late_note, cache=False))
    assert run(cycles=7, observe=late_note).cycle.max() == 7


def test_names_and_metrics_of_counts_are_not_in_the_key(run, computed):
    run()
    table = run(Method.named("margin").replace(name="renamed"), metrics="accuracy")
    assert len(computed) == 1 and set(table.method) == {"renamed"}


@pytest.mark.parametrize(
    "change",
    [
        {"data": (X + np.eye(*X.shape), y)},
        {"data": (X, np.roll(y, 1))},
        {"methods": "paper-entropy"},
        {"classifier": LogisticRegression()},
        {"random_state": 1},
        {"folds": 4},
        {"batch_size": 2},
        {"batch_size": lambda n_labels: n_labels - 9},
        {"first_labels": 4},
        {"oracle": 0.2},
        {"thin": 0.3},
        {"max_test": 10},
        {"metrics": "roc_auc"},
        {"metrics": "matthews_corrcoef"},
        {"score_at": [1, 3]},
        {"observe": late_note},
    ],
    ids=lambda change: next(iter(change)),
)
def test_whatever_changes_a_run_is_in_the_key(run, computed, change):
    run()
    run(**change)
    run(**change)
    assert len(computed) == 2


def test_an_interrupted_sweep_resumes(run, computed, monkeypatch):
    call = workers.Job.__call__

    def interrupted(task, data):
        if len(computed) == 2:
            raise KeyboardInterrupt
        return call(task, data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workers.Job, "__call__", interrupted)
        run(runs=5)
    resumed = run(runs=5)
    assert len(computed) == len(set(computed)) == 5
    pd.testing.assert_frame_equal(resumed, run(runs=5, cache=False))


def test_a_damaged_file_is_computed_again(run, computed, tmp_path):
    first = run(observe=late_note)
    (file,) = tmp_path.glob("runs-*/*")
    whole, cache = file.read_bytes(), RunCache(tmp_path)
    assert cache.load(file.stem, 3) is not None
    for place in range(0, len(whole), 29):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            file.write_bytes(damaged)
            assert cache.load(file.stem, 3) is None
    pd.testing.assert_frame_equal(run(observe=late_note), first)
    run(observe=late_note)
    assert len(computed) == 2


def test_the_longest_runs_start_first(computed):
    sweep(
        {"short": (X, y), "long": (X, y)},
        "margin",
        cycles={"short": 1, "long": 3},
        runs=1,
        n_jobs=1,
        cache=False,
    )
    assert computed == ["run 0 of margin on long", "run 0 of margin on short"]


@pytest.mark.parametrize(
    ("module", "matters"),
    [
        ("queries.uncertainty", True),
        ("models.svm", True),
        ("cycle", True),
        ("study.simulate", True),
        ("caal.spo", False),
        ("methods", True),
        ("queries", True),
        ("auto.calibration", True),
        ("data.embedding", False),
        ("study.reporting", False),
        ("store.log", False),
        ("data.encoding", False),
        ("study.metrics", False),
        ("study.sweep", False),
    ],
)
def test_only_the_code_that_computes_a_run_is_in_its_key(run, computed, edit, module, matters):
    run()
    edit(module, lambda source: source.replace(b'"""', b'# A comment.\n"""Reworded. ', 1))
    run()
    assert len(computed) == 1
    edit(module, lambda source: source + b"CHANGED = 1\n")
    run()
    assert len(computed) == 1 + matters


def test_the_encoder_is_in_the_key_of_a_table(run, computed, edit):
    run(data=(pd.DataFrame(X), y))
    run(data=(pd.DataFrame(X), y))
    edit("data.table_encoding", lambda source: source + b"CHANGED = 1\n")
    run(data=(pd.DataFrame(X), y))
    assert len(computed) == 2


def test_library_versions_are_in_the_key(run, computed, edit, monkeypatch):
    run()
    monkeypatch.setattr("scipy.__version__", "0.1")
    edit("cycle", lambda source: source)
    run()
    assert len(computed) == 2


def test_code_edited_under_a_running_process_is_not_cached(run, computed, edit, tmp_path):
    edit("cycle", lambda source: source + b"CHANGED = 1\n", restart=False)
    with pytest.warns(UserWarning, match="caal_core.cycle has changed"):
        run()
    assert len(computed) == 1 and not list(tmp_path.glob("runs-*/*"))


def test_a_worker_with_other_code_refuses():
    task = workers.Job("a run", print, frozenset(["caal_core.cycle"]), code="another digest")
    with pytest.raises(RuntimeError, match="other versions"):
        task(None)


@pytest.mark.parametrize(
    "code",
    [
        "def part(state, n): return NUMBER",
        "k = NUMBER\ndef part(state, n): return [k for _ in state]",
        "def helper(): return NUMBER\ndef part(state, n): return helper() + part(state, n)",
        "part = (lambda k: lambda state, n: k)(NUMBER)",
        "def part(state, n, k=NUMBER, *, j=0): return k",
        "def part(state, n, *, k=NUMBER): return k",
        "import numpy as np\nw = np.full(3, NUMBER)\ndef part(state, n): return np.sum(w)",
        "import pandas as pd\nw = pd.DataFrame({'a': ['NUMBER']})\ndef part(state, n): return w",
        "import functools\npart = functools.partial(lambda k: k, NUMBER)",
        "import functools\n@functools.cache\ndef part(): return NUMBER",
        "import contextlib\n@contextlib.contextmanager\ndef part(): yield NUMBER",
        "import numba\n@numba.njit\ndef part(): return NUMBER",
        "class Base:\n  @property\n  def k(self): return NUMBER\nclass P(Base): pass\npart = P()",
        "class P:\n  @staticmethod\n  def f(): return NUMBER\n  def g(self): pass\npart = P().g",
        "import dataclasses\n@dataclasses.dataclass(slots=True)\nclass P: k: int = 0\npart = P(NUMBER)",
        "from sklearn.svm import SVC\nclass P(SVC):\n  def fit(self, X, y): return NUMBER\npart = P()",
        "from sklearn.svm import SVC\npart = SVC(C=NUMBER)",
    ],
)
def test_a_users_part_is_known_by_its_code_and_the_values_it_uses(code):
    one, same, other = (fingerprint(in_a_notebook(code.replace("NUMBER", n))) for n in "112")
    assert one is not None and one == same and one != other


def test_a_users_part_is_cached(run, computed):
    code = "column = {}\ndef part(state, n): return state.lowest(state.pool.X[:, column], n)"
    for column in (0, 0, 1):
        run(Method("mine", query=in_a_notebook(code.format(column))))
    assert len(computed) == 2


def test_a_part_that_cannot_be_described_is_never_cached(run, computed):
    lock = threading.Lock()
    for _ in range(2):
        run(Method("mine", query=lambda state, n: lock and state.lowest(state.ranks, n)))
    assert len(computed) == 2
    mine = ModuleType("mine")
    assert fingerprint(lambda: mine.query()) is None
    assert fingerprint(in_a_notebook("def part():\n  from test_cache import X")) is None


@pytest.mark.parametrize(
    "code",
    [
        "def part(state, n): return int(open('k').read())",
        "import numpy as np\ndef part(state, n): return (lambda: np.load(state.name))()",
        "from numpy import loadtxt as numbers\ndef part(state, n): return numbers('k')",
        "import pandas as pd\nclass P:\n  def bind(self, pool): return pd.read_parquet('k')\npart = P()",
        "from pathlib import Path\nfile = Path('k')\ndef part(state, n): return file.stat()",
        "import os\ndef part(state, n): return os.listdir()",
        "from os import environ as settings\ndef part(state, n): return settings['K']",
        "def part(state, n):\n  from os import getenv as get\n  return get('K')",
        "import functools, sqlite3\npart = functools.partial(sqlite3.connect, 'k')",
        f"import numpy as np\ndef part(state, n, name={__file__!r}): return np.any_reader(name)",
    ],
)
def test_a_part_that_may_read_a_file_or_the_environment_has_no_key(code):
    assert fingerprint(in_a_notebook(code)) is None


def test_a_part_that_reads_the_environment_is_not_served_an_old_run(run, monkeypatch):
    code = "import os\ndef part(state, n): return state.lowest(state.pool.X[:, int(os.environ['COLUMN'])], n)"
    mine = Method("mine", query=in_a_notebook(code))
    for column in "01":
        monkeypatch.setenv("COLUMN", column)
        pd.testing.assert_frame_equal(
            run(mine, metrics="log_loss"), run(mine, metrics="log_loss", cache=False)
        )


def test_the_repositorys_own_code_is_in_the_key_and_reaches_local_workers(run, computed, edit):
    run(observe=augmented_rows)
    edit("support.compare", lambda source: source + b"CHANGED = 1\n")
    here = run(observe=augmented_rows, runs=2)
    assert len(computed) == 2
    pd.testing.assert_frame_equal(run(observe=augmented_rows, runs=2, n_jobs=2, cache=False), here)
    for module in (augmented_rows.__module__, "support"):
        edit(module, lambda source: source + b"CHANGED = 1\n")
        run(observe=augmented_rows)
    assert len(computed) == 4


def test_what_embeds_the_texts_is_in_the_key_of_the_runs_that_read_them(run, computed, edit, monkeypatch):
    words, rng = (
        ["red", "green", "blue", "cat", "dog", "bird", "runs", "sits", "eats", "here", "there", "now"],
        np.random.default_rng(0),
    )
    texts = [" ".join(rng.choice(words, 9)) for _ in y]
    code = "def part(texts): return [[len(text), text.count({!r})] for text in texts]"
    for letter, total in (("a", 1), ("a", 1), ("e", 2)):
        run("auto", (texts, y), embed=in_a_notebook(code.format(letter)), cycles=0)
        assert len(computed) == total
    for model, total in (("one", 4), ("one", 4), ("another", 5)):
        monkeypatch.setattr(Embedder, "identity", model)
        run(["auto", "margin"], (texts, y), cycles=0)
        assert len(computed) == total
    edit("data.embedding", lambda source: source + b"CHANGED = 1\n")
    run(["auto", "margin"], (texts, y), cycles=0)
    assert len(computed) == 6
    with pytest.raises(RuntimeError, match="another model of texts"):
        workers.Job("a run", print, frozenset(), None, (Embedder(), "one"))(None)


def test_every_named_method_has_the_same_key_in_every_process():
    code = (
        "from caal_core.methods import METHODS; from caal_core.study.cache_keys import fingerprint;"
        "print(*(fingerprint((method, {'a', 'b', 'c'})).digest for method in METHODS.values()))"
    )
    other = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONHASHSEED": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert other.stdout.split() == [
        fingerprint((method, {"c", "b", "a"})).digest for method in METHODS.values()
    ]


def test_running_a_method_leaves_its_key_as_it_was(run):
    pipeline = make_pipeline(FunctionTransformer(np.tanh), LogisticRegression())
    methods = [*METHODS.values(), Method("pipeline", model=pipeline)]
    before = [fingerprint(method) for method in methods]
    run(methods, cycles=1)
    assert None not in before and before == [fingerprint(method) for method in methods]
