import os
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from caal_core import sources
from caal_core.data.text.embedding import Embedder
from caal_core.methods import METHODS, Method
from caal_core.sources import TRACKED
from caal_core.study import workers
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
def edit(monkeypatch):
    """Change a package's code, as a process started afterwards would see it."""
    return lambda package: monkeypatch.setitem(
        TRACKED, package, TRACKED[package]._replace(digest=TRACKED[package].digest[::-1])
    )


@pytest.fixture
def touch(monkeypatch, tmp_path):
    """Write one of the package's files, under this process."""
    (file := tmp_path / "module.py").touch()
    watched = TRACKED["caal_core"]._replace(modified={str(file): file.stat().st_mtime_ns})
    monkeypatch.setitem(TRACKED, "caal_core", watched)
    return lambda: os.utime(file, (0, 0))


def in_a_notebook(code, **names):
    namespace = {"__name__": "__main__"} | names
    exec(code, namespace)
    return namespace["part"]


def late_note(learner, y_pool):
    return {"late": 1} if len(learner.labels) > 12 else {}


def test_a_longer_run_serves_a_shorter_request(run, computed):
    run = partial(run, cache_key="v1")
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
        {"observe": late_note, "cache_key": "v1"},
        {"embedding": True},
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
    run = partial(run, cache_key="v1")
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


def test_the_code_and_the_libraries_versions_are_in_the_key(run, computed, edit, monkeypatch):
    run()
    edit("support")
    run()
    assert len(computed) == 1
    edit("caal_core")
    run()
    monkeypatch.setattr("scipy.__version__", "0.1")
    assert "scipy 0.1" in run().versions[0] and len(computed) == 3


def test_a_digest_is_of_the_files_as_they_were_when_first_tracked(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "TRACKED", tracked := {})
    (tmp_path / "inner").mkdir()
    (file := tmp_path / "inner" / "part.py").write_text("K = 1")
    os.utime(file, (0, 0))
    sources.track("first", str(tmp_path))
    (tmp_path / "inner" / "part-checkpoint.py").write_text("K = 3")
    assert not tracked["first"].edited()
    file.write_text("K = 2")
    sources.track("first", str(tmp_path))  # as a reload would
    sources.track("edited", str(tmp_path))
    file.write_text("K = 1")
    sources.track("put back", str(tmp_path))
    assert tracked["first"].digest == tracked["put back"].digest != tracked["edited"].digest
    assert tracked["first"].edited() == [str(file)]  # it may have been loaded in between


def test_code_edited_under_a_running_process_neither_reads_the_cache_nor_writes_it(run, computed, touch):
    run()
    touch()
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"module\.py has changed"):
            run(runs=2)
    assert len(computed) == 5


def test_a_run_during_which_the_code_is_edited_is_not_kept(run, touch, tmp_path):
    with pytest.warns(UserWarning, match=r"module\.py has changed"):
        run(observe=in_a_notebook("def part(learner, y): return touch() or {}", touch=touch), cache_key="1")
    assert not list(tmp_path.glob("runs-*/*"))


def test_a_worker_with_other_code_refuses():
    with pytest.raises(RuntimeError, match="other versions than this process of caal_core"):
        workers.Job("a run", print, {"caal_core": "another digest"})(None)


@pytest.mark.parametrize(
    "code",
    [
        "def part(state, n): pass",
        "import functools\npart = functools.partial(lambda k: k, 1)",
        "import functools\n@functools.cache\ndef part(): pass",
        "import functools, numpy\n@functools.wraps(numpy.mean)\ndef part(): pass",
        "import contextlib\n@contextlib.contextmanager\ndef part(): yield",
        "import numba\n@numba.njit\ndef part(): pass",
        "class P:\n  def g(self): pass\npart = P().g",
        "from sklearn.svm import SVC\nclass P(SVC): pass\npart = P()",
        "from sklearn.svm import SVC\npart = type('SVC', (SVC,), {})()",
        "from sklearn.svm import SVC\npart = SVC(kernel=lambda a, b: a @ b.T)",
        "from sklearn.metrics import make_scorer\npart = make_scorer(lambda a, b: 0)",
        "from hypothesis import given as part",
    ],
)
def test_a_users_code_is_noticed_wherever_it_is_held(code):
    found = fingerprint({"held": [in_a_notebook(code)]})
    assert found is None or found.has_users_code


def test_a_users_part_is_never_served_an_old_run_without_a_key(run, computed, monkeypatch):
    code = "import os\ndef part(state, n): return state.lowest(state.pool.X[:, int(os.environ['COLUMN'])], n)"
    methods, losses = [Method("mine", query=in_a_notebook(code)), "margin"], []
    for column in "01":
        monkeypatch.setenv("COLUMN", column)
        losses.append(run(methods, metrics="log_loss").log_loss[3])
    assert losses[0] != losses[1] and len(computed) == 3


def test_with_a_key_a_users_part_is_cached_by_that_key_its_name_and_its_values(run, computed):
    make = in_a_notebook("def part(k): return lambda state, n: state.lowest(state.pool.X[:, k], n)")
    steps = [("a", 0, "v1", 2), ("a", 0, "v1", 2), ("a", 1, "v1", 3), ("b", 0, "v1", 4), ("a", 0, "v2", 5)]
    for name, column, key, total in steps:
        run([Method(name, query=make(column)), "margin"], cache_key=key)
        assert len(computed) == total


def test_a_part_that_cannot_be_described_is_never_cached(run, computed):
    lock = threading.Lock()
    for _ in range(2):
        run(Method("mine", query=lambda state, n: lock and state.lowest(state.ranks, n)), cache_key="v1")
    assert len(computed) == 2


def test_the_repositorys_own_code_is_cached_with_no_key_and_reaches_local_workers(run, computed, edit):
    run(observe=augmented_rows)
    here = run(observe=augmented_rows, runs=2)
    assert len(computed) == 2
    pd.testing.assert_frame_equal(run(observe=augmented_rows, runs=2, n_jobs=2, cache=False), here)
    computed.clear()
    edit("support")
    run(observe=augmented_rows)
    assert len(computed) == 1


def test_what_embeds_the_texts_is_in_the_key_of_the_runs_that_read_them(run, computed, monkeypatch):
    words, rng = (
        ["red", "green", "blue", "cat", "dog", "bird", "runs", "sits", "eats", "here", "there", "now"],
        np.random.default_rng(0),
    )
    texts = [" ".join(rng.choice(words, 9)) for _ in y]
    code = "def part(texts): return [[len(text), text.count('a')] for text in texts]"
    for key, total in ((None, 1), (None, 2), ("v1", 3), ("v1", 3)):
        run("margin", (texts, y), embed=in_a_notebook(code), cycles=0, cache_key=key)
        assert len(computed) == total
    for model, total in (("one", 6), ("one", 6), ("another", 8)):
        monkeypatch.setattr(Embedder, "identity", model)
        run(["auto", "margin", "paper-entropy"], (texts, y), cycles=0)
        assert len(computed) == total
    with pytest.raises(RuntimeError, match="another model of texts"):
        workers.Job("a run", print, {}, (Embedder(), "one"))(None)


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
    assert not any(found.has_users_code for found in before)
    assert before == [fingerprint(method) for method in methods]
