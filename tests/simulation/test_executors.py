"""Other processes give the result of a local run, bit for bit."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from support import trained

import cbandit as cb


@contextmanager
def process_pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@contextmanager
def dask_cluster():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it serves HTTP regardless
            worker_dashboard_address="127.0.0.1:0",
            death_timeout=60,
        ) as cluster,
        distributed.Client(cluster, timeout=60) as client,
    ):
        yield client.get_executor()


@pytest.mark.parametrize("start", [process_pool, dask_cluster])
def test_executor_matches_a_local_run(start):
    policies = {"warm": trained(cb.UCB, ["a", "b", "c"]), "exp3": cb.Exp3(3), "ts": cb.Thompson(3)}
    world = cb.Bernoulli({"c": 0.5, "a": 0.6, "b": 0.3})
    plan = {"horizon": 5000, "runs": 150, "seed": 3, "delay": 2}
    local, reports = cb.compare(policies, world, **plan), []
    deadline = time.monotonic() + 90

    def note(played, total):
        assert time.monotonic() < deadline, "the executor hung"
        reports.append((played, total))

    with start() as executor:
        remote = cb.compare(policies, world, **plan, executor=executor, progress=note)
    for name in policies:
        np.testing.assert_equal(remote[name].to_dict(), local[name].to_dict())
    assert reports == sorted(reports)
    assert len(reports) > 1
    assert reports[-1] == (3 * 5000 * 150,) * 2
