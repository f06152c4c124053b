import signal

import pytest
import workloads

from tests.support.cluster import Cluster, wait_until


def cluster_hooks(cluster):
    client = cluster.client
    workers = list(client.run(workloads.hooks).values())
    assert all(worker == workers[0] for worker in workers)
    return client.run_on_scheduler(workloads.hooks), workers[:1]


def wait_until_as_found(cluster, found):
    def is_as_found():
        scheduler = cluster.client.run_on_scheduler(workloads.hooks)
        workers = cluster.client.run(workloads.hooks).values()
        return scheduler == found[0] and all([worker] == found[1] for worker in workers)

    try:
        wait_until(is_as_found, 30)
    except AssertionError:
        assert cluster_hooks(cluster) == found


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.found = cluster_hooks(cluster)
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Two workers. Every test that uses it must leave it as it was found."""
    yield shared_cluster
    wait_until_as_found(shared_cluster, shared_cluster.found)


@pytest.fixture
def spare_cluster(tmp_path):
    """Two workers that a test may kill. What is left of it must be as it was found."""
    with Cluster(tmp_path / "cluster") as cluster:
        found = cluster_hooks(cluster)
        yield cluster
        for worker in cluster.workers.values():
            worker.send_signal(signal.SIGCONT)
        if cluster.scheduler.poll() is None:
            wait_until_as_found(cluster, found)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
