"""Tests run offline, on one thread each, with a cache of their own."""

import contextlib
import ipaddress
import os
import socket
import subprocess
import sys
import tempfile

import pytest
from hypothesis import settings

os.environ["CAAL_OFFLINE"] = "1"  # in the environment, so that notebooks and workers inherit it
os.environ["CAAL_EMBED"] = "false"  # words alone, but in the tests that ask for the pretrained model
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None)
settings.load_profile("seeded")


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory(prefix="caal-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["CAAL_CACHE"] = cache.name


@pytest.fixture(autouse=True, scope="session")
def _no_network():
    look_up = socket.getaddrinfo

    def local_only(host, *args, **kwargs):
        if host not in (None, "", "localhost", socket.gethostname()) and not _is_loopback(host):
            raise socket.gaierror(f"Tests stay off the network, but one asked for {host}.")
        return look_up(host, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", local_only)
        yield


def _is_loopback(host):
    try:
        return ipaddress.ip_address(os.fsdecode(host)).is_loopback
    except ValueError:
        return False


@pytest.fixture(scope="session")
def model_folder():
    """The pretrained model: the one download in the tests, made by a process of its own."""
    from caal_core.data.text.embedding import _download

    with contextlib.suppress(OSError):
        return _download()
    command = [sys.executable, "-c", "from caal_core.data.text.embedding import _download; _download()"]
    done = subprocess.run(command, env=os.environ | {"CAAL_OFFLINE": "0"}, capture_output=True, text=True)
    if done.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No pretrained model: {done.stderr[-300:]}")
    return _download()


@pytest.fixture
def real_model(model_folder, monkeypatch):
    monkeypatch.delenv("CAAL_EMBED")
    return model_folder
