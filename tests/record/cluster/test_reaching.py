"""Clusters that are more than a bare port: busy under TLS, behind Gateway, or a manager's."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
import workloads
from distributed.security import Security

from tests.support.cluster import Cluster, end_capture, read_manifest, statuses, wait_until
from tests.support.commands import ENV, PROCPROF, procprof, refusal, write
from tests.support.profiles import calls

MANAGER = """
import atexit, pathlib
from distributed import Client, Security

def security(info=None):
    files = {"tls_ca_file": "cert.pem", "tls_client_cert": "cert.pem", "tls_client_key": "key.pem"}
    return Security(**files, require_encryption=True)

class Managed:
    def __init__(self):
        self.scheduler_address, self.security = pathlib.Path("address").read_text(), security()
        atexit.register(self.close)

    def close(self):
        pathlib.Path("closed").touch()

    __del__ = close

def client():
    return Client(Managed().scheduler_address, security=security())

def broken():
    raise PermissionError("the token has expired")
"""


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder, keys = tmp_path_factory.mktemp("secure"), Security.temporary()
    (certificate := folder / "cert.pem").write_text(keys.tls_ca_file)
    (key := folder / "key.pem").write_text(keys.tls_client_key)
    tls = ["--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key]
    arguments = {"scheduler_args": [*tls, "--protocol", "tls"], "worker_args": tls}
    with Cluster(folder, 1, security=keys, **arguments) as cluster:
        cluster.tls = tls
        (folder / "address").write_text(cluster.address)
        write(folder, MANAGER, "manager.py")
        yield cluster


def test_a_busy_scheduler_under_tls_is_waited_for(secure, out):
    def is_dialling_again(process):
        port = int(secure.address.rpartition(":")[2])
        ports.update(c.laddr for c in process.net_connections() if c.raddr[1:] == (port,))
        return len(ports) >= 3

    ports = set()
    secure.scheduler.send_signal(signal.SIGSTOP)
    try:
        line = refusal("status", secure.address, *secure.tls, "--timeout", 5)
        assert "within 5 s" in line and "busy" in line
        command = [*PROCPROF, "capture", secure.address, *secure.tls, "-o", out, "-d", "0.1"]
        capture = subprocess.Popen(
            command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        wait_until(lambda: is_dialling_again(psutil.Process(capture.pid)))
        with pytest.raises(subprocess.TimeoutExpired):
            capture.wait(4)
    finally:
        secure.scheduler.send_signal(signal.SIGCONT)
    end_capture(capture, number=None)
    assert read_manifest(out)["state"] == "complete"


def test_dasks_security_loader_is_honoured(secure):
    def with_loader(name):
        env = os.environ | {"DASK_DISTRIBUTED__CLIENT__SECURITY_LOADER": name}
        return {"cwd": secure.folder, "env": env}

    said = procprof("status", secure.address, **with_loader("manager.security")).stdout
    assert "No capture" in said
    assert "security-loader gone.f" in refusal("status", secure.address, **with_loader("gone.f"))


@pytest.mark.parametrize("function", ["manager:Managed", "manager:client"])
def test_connect_borrows_a_cluster_and_never_closes_it(secure, out, function):
    procprof("capture", "--connect", function, "-d", 0.1, "-o", out, cwd=secure.folder)
    assert statuses(out) == {"scheduler": "complete", "w0": "complete"}
    if function.endswith("Managed"):
        assert "holds no" in refusal("recover", "--connect", function, cwd=secure.folder)
        assert not (secure.folder / "closed").exists()
    (secure.folder / "closed").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("manager:broken", "raised PermissionError: the token has expired"),
        ("manager:security", "returned Security, which is no"),
        ("manager:absent", "cannot be loaded"),
    ],
)
def test_a_function_that_gives_no_cluster_is_one_line(secure, function, words):
    assert words in refusal("status", "--connect", function, cwd=secure.folder)


GATEWAY = """
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.DaskGateway.address = "127.0.0.1:0"
c.Proxy.address = "127.0.0.1:{port}"
c.SimpleAuthenticator.password = "sesame"
c.UnsafeLocalBackend.clusters_directory = "{folder}"
c.LocalClusterConfig.scheduler_cmd = ["{python}", "-m", "distributed.cli.dask_scheduler"]
c.LocalClusterConfig.worker_cmd = ["{python}", "-m", "distributed.cli.dask_worker"]
c.LocalClusterConfig.environment = {{"PYTHONPATH": "{path}"}}
"""


def is_healthy(port):
    with contextlib.suppress(OSError), contextlib.closing(HTTPConnection("127.0.0.1", port)) as own:
        own.request("GET", "/api/health")
        return own.getresponse().status == 200


@pytest.fixture
def gateway(tmp_path):
    """The environment of a user whose configuration names it."""
    pytest.importorskip("dask_gateway_server")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    values = {"folder": tmp_path, "python": sys.executable, "path": ENV["PYTHONPATH"]}
    config = write(tmp_path, GATEWAY.format(port=port, **values), "gateway.py")
    log = tmp_path / "gateway.log"
    with log.open("wb") as file:
        command = [Path(sys.executable).with_name("dask-gateway-server"), "-f", config]
        server = subprocess.Popen(command, cwd=tmp_path, stdout=file, stderr=file)
    try:
        wait_until(lambda: is_healthy(port))
        yield os.environ | {
            "DASK_GATEWAY__ADDRESS": f"http://127.0.0.1:{port}",
            "DASK_GATEWAY__AUTH__KWARGS__PASSWORD": "sesame",
        }
    finally:
        children = psutil.Process(server.pid).children(recursive=True)
        for process in (server, *children):
            process.kill()
        server.wait()


def test_a_gateway_cluster_is_reached_by_its_name(gateway, out):
    from dask_gateway import BasicAuth, Gateway

    address, auth = gateway["DASK_GATEWAY__ADDRESS"], BasicAuth(password="sesame")
    with Gateway(address, auth=auth) as own, own.new_cluster() as cluster:
        cluster.scale(1)
        client = cluster.get_client(set_as_default=False)
        client.wait_for_workers(1, timeout=120)
        name = f"gateway://{cluster.name}"
        capture = subprocess.Popen([*PROCPROF, "capture", name, "-o", out], env=gateway)
        try:
            wait_until(lambda: read_manifest(out)["state"])
            client.submit(workloads.marker).result()
            assert "is running" in procprof("status", cluster.name, env=gateway).stdout
        finally:
            capture.kill()
        procprof("recover", cluster.scheduler_address, env=gateway)
        assert set(statuses(out).values()) == {"complete"}
        assert calls(out, "worker", "marker") == 1
        assert "No capture" in procprof("stop", name, env=gateway).stdout
        assert client.submit(abs, -1).result() == 1

        assert f"Choose from: {cluster.name}" in refusal("status", "gateway://other", env=gateway)
        wrong = gateway | {"DASK_GATEWAY__AUTH__KWARGS__PASSWORD": "barley"}
        assert "gateway.auth" in refusal("status", name, env=wrong)
        assert "DASK_GATEWAY__ADDRESS" in refusal("status", name)
