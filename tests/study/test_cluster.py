"""A real Dask scheduler and two worker processes, on loopback, that share no folder with the sweep."""

import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.datasets import make_classification

from caal_core.methods import Method
from caal_core.study.cache import RunCache
from caal_core.study.sweep import sweep
from support.caal.observers import augmented_rows  # the workers import the repository's code too

distributed = pytest.importorskip("distributed")
DATASETS = ["pima", ("mine", make_classification(200, 5, random_state=0))]
OPTIONS = {"cycles": 20, "runs": 5, "observe": augmented_rows, "progress": False, "cache_key": "v1"}


def test_a_cluster_gives_the_local_results_even_when_a_worker_is_killed(tmp_path, monkeypatch):
    def in_a_notebook(state, n):
        return state.lowest(state.pool.X[:, 0], n)

    methods = ["caal", Method("mine", query=in_a_notebook)]
    local = sweep(DATASETS, methods, n_jobs=1, cache=False, **OPTIONS)
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    environment = os.environ | {"CAAL_CACHE": str(elsewhere / "cache"), "CAAL_DATA": str(elsewhere / "data")}

    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, cwd=elsewhere, env=environment) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            pd.testing.assert_frame_equal(
                sweep(DATASETS, methods, scheduler=address, cache=False, **OPTIONS), local
            )

            stored, store = [], RunCache.store

            def kill_a_worker_midway(cache, key, curve):
                store(cache, key, curve)
                stored.append(key)
                if len(stored) == 2:
                    workers[0].kill()

            monkeypatch.setattr(RunCache, "store", kill_a_worker_midway)
            survived = sweep(DATASETS, methods, scheduler=client, cache=tmp_path, **OPTIONS | {"cycles": 60})
            assert workers[0].wait() == -signal.SIGKILL
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()

    pd.testing.assert_frame_equal(
        survived, sweep(DATASETS, methods, n_jobs=1, cache=False, **OPTIONS | {"cycles": 60})
    )
    assert len(list(tmp_path.glob("runs-*/*.run"))) == 20
    assert not list(elsewhere.glob("cache")) and not list(elsewhere.glob("data"))
