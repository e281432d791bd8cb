import asyncio
import functools
import os
import shutil

import pytest
import torch

from knowsvc.entrypoints.cli.main import run
from tests.support import llama_cpp, servers
from tests.support.postgres import find_programs, running_postgres
from tests.support.taught import taught_model
from tests.support.tiny import tiny_model
from tests.support.webhooks import receiving
from trainer.cli.main import run as run_trainer

torch.set_num_threads(1)
# For the fixtures that outlive one test. Only tests of the reader itself load it.
os.environ["KNOWSVC_READER"] = "none"
# Ray would kill its workers for the memory that other tests' servers hold.
os.environ["RAY_memory_monitor_refresh_ms"] = "0"  # noqa: SIM112

TOOLS = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture run in one process, so that it is made once."""
    for item in items:
        group = group_of(item)
        if group:
            item.add_marker(pytest.mark.xdist_group(group))
        if group == "llama" and (why := llama_cpp.difference(item.name)):
            item.add_marker(pytest.mark.skip(f"Not with llama.cpp: {why}"))


def group_of(item):
    fixtures = set(item.fixturenames)
    if "taught" in fixtures:
        return "taught"
    if "llama_server" in fixtures or ("server" in fixtures and "[llama" in item.name):
        return "llama"
    if item.get_closest_marker("vllm"):
        return "vllm"
    if fixtures & {"server", "local_server", "tiny_server"}:
        return "local"
    return None


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """A group's servers stop with its last test, as at the end of the run. Together they would not fit in 24 GB."""
    group, following = (each and each.get_closest_marker("xdist_group") for each in (item, nextitem))
    if group and group != following and hasattr(item.config, "workerinput"):
        item.session._setupstate.teardown_exact(None)


@pytest.fixture(autouse=True)
def home(request, tmp_path, monkeypatch):
    """No test sees the developer's own settings, releases or running server."""
    for name in [name for name in os.environ if name.startswith("KNOWSVC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KNOWSVC_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("KNOWSVC_AUTO_CALIBRATE", "false")
    monkeypatch.setenv("KNOWSVC_READER", "none")
    monkeypatch.setenv("KNOWSVC_PORT", str(servers.free_port()))
    if {"taught", "tiny_server"} & set(request.fixturenames):
        for name, value in servers.NO_ENCODER.items():
            monkeypatch.setenv(name, value)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny"))


def needs(found, how):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(how)
    return found


@pytest.fixture(scope="session")
def vllm_installed():
    how = "vLLM's CPU build is not installed: `make test` installs it on Linux x86-64 with AVX2"
    needs((servers.VLLM_BIN / "knowsvc").exists(), how)


@pytest.fixture(scope="session")
def chromium():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    return needs(found, "Chromium is not on the PATH")


@pytest.fixture(scope="session")
def postgres():
    needs(find_programs(), "PostgreSQL's initdb is not installed")
    with running_postgres() as running:
        yield running


@pytest.fixture
def application():
    with receiving() as server:
        yield server


@pytest.fixture(scope="session")
def local_server(tmp_path_factory):
    env = servers.KEYS | {"KNOWSVC_KEEP_ALIVE_SECONDS": "0.05"}
    with servers.serving("local", servers.SMALL_MODEL, tmp_path_factory.mktemp("local"), env=env) as server:
        yield server


@pytest.fixture(scope="session")
def vllm_server(vllm_installed, tmp_path_factory):
    env = servers.KEYS | {"KNOWSVC_KEEP_ALIVE_SECONDS": "0.05"}
    home = tmp_path_factory.mktemp("vllm")
    with servers.serving("vllm", servers.SMALL_MODEL, home, env=env, vllm_arguments=TOOLS) as server:
        yield server


@pytest.fixture(scope="session")
def remote_server(vllm_installed, tmp_path_factory):
    """In front of stock vLLM, with no plugin."""
    home, env = tmp_path_factory.mktemp("remote"), servers.KEYS | {"KNOWSVC_KEEP_ALIVE_SECONDS": "0.05"}
    with (
        servers.serving("stock", servers.SMALL_MODEL, home, env={}, vllm_arguments=TOOLS, forked=True) as upstream,
        servers.serving("remote", servers.SMALL_MODEL, home, env=env | {"KNOWSVC_UPSTREAM": upstream.url}) as server,
    ):
        server.upstream = upstream
        yield server


@pytest.fixture(scope="session")
def llama_server(program, tmp_path_factory):
    """In front of llama.cpp, which gives only its top tokens."""
    home, env = tmp_path_factory.mktemp("llama"), servers.KEYS | {"KNOWSVC_KEEP_ALIVE_SECONDS": "0.05"}
    with (
        llama_cpp.serving(program("llama-server"), home) as upstream,
        servers.serving("remote", servers.SMALL_MODEL, home, env=env | {"KNOWSVC_UPSTREAM": upstream.url}) as server,
    ):
        server.upstream = upstream
        llama_cpp.lend_calibration(server)
        yield server


ENGINES = ["local", pytest.param("vllm", marks=pytest.mark.vllm)]


@pytest.fixture(scope="session", params=ENGINES)
def engine_name(request):
    if request.param == "vllm":
        request.getfixturevalue("vllm_installed")
    return request.param


@pytest.fixture(scope="session", params=[*ENGINES, pytest.param("remote", marks=pytest.mark.vllm), "llama"])
def server(request):
    """SmolLM2-135M on each engine in turn."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture(scope="session")
def tiny_server(engine_name, tiny, tmp_path_factory):
    """A model that swaps in milliseconds, on each engine that can swap. On vLLM it has two API processes."""
    home = tmp_path_factory.mktemp(f"tiny-{engine_name}")
    env, arguments = servers.KEYS | servers.NO_ENCODER, [*servers.SMALL_ADAPTERS, "--api-server-count", "2"]
    with servers.serving(engine_name, tiny, home, env=env, vllm_arguments=arguments) as server:
        yield server


@pytest.fixture(scope="session")
def program():
    path = f"{servers.ROOT / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return lambda name: needs(shutil.which(name, path=path), f"{name} is not on the PATH")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and returns what it printed. A failure returns its message too."""
    monkeypatch.chdir(tmp_path)

    def printed_by(program, *arguments, fails=False):
        with pytest.raises(SystemExit) as stop:
            program([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert bool(stop.value.code) == fails, (stop.value.code, printed)
        return printed.out + printed.err + str(stop.value.code or "")

    return printed_by


@pytest.fixture
def knowsvc(command):
    return functools.partial(command, run)


@pytest.fixture(scope="session")
def taught(tmp_path_factory):
    """A tiny model that knows some invented facts, and the file of questions on all of them."""
    return asyncio.run(taught_model(tmp_path_factory.mktemp("taught"), seed=0))


@pytest.fixture(scope="session")
def open_server(engine_name, taught, tmp_path_factory):
    """The taught model with no keys, on an engine that takes any adapter, trains, and gives hidden states."""
    env = servers.NO_ENCODER | {"KNOWSVC_ADAPTERS": "all", "KNOWSVC_TRAINING_MEMBERS": "3"}
    # A start is slow, so this one is also the server whose log is JSON.
    env |= {"KNOWSVC_LOG_FORMAT": "json", "KNOWSVC_AUDIT_RATE": "0.02", "KNOWSVC_API_KEY": "s3cret"}
    home = tmp_path_factory.mktemp(f"open-{engine_name}")
    with servers.serving(engine_name, taught[0], home, env=env, forked=True) as server:
        yield server


@pytest.fixture
def shared(open_server, monkeypatch):
    """That server on `base`, with commands that share its home."""
    monkeypatch.setenv("KNOWSVC_HOME", str(open_server.home))
    monkeypatch.setenv("KNOWSVC_URL", open_server.url)
    open_server.http("POST", "/v1/releases/base/promote").raise_for_status()
    return open_server


@pytest.fixture
def train(command):
    return functools.partial(command, run_trainer)
