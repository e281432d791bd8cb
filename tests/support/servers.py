"""Real servers on loopback, started as a user starts them. The benchmarks use these too."""

import asyncio
import functools
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import openai
import uvicorn

from knowsvc.core.service import Service
from knowsvc.entrypoints.api.app import create_app

ROOT = Path(__file__).parents[2]
# With official vLLM installed beside knowsvc, and a GPU, that is what runs.
ON_GPU = bool(importlib.util.find_spec("vllm") and shutil.which("nvidia-smi"))
VLLM_BIN = Path(sys.executable).parent if ON_GPU else ROOT / ".venv-vllm" / "bin"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAGE_ORIGIN = "https://app.example"
KEYS = {
    "KNOWSVC_API_KEYS": "app-key,other-app-key",
    "KNOWSVC_REVIEWER_KEYS": "reviewer-key",
    "KNOWSVC_ADMIN_KEYS": "admin-key",
}

# A folder that holds no model. Tiny models write no real sentences, and the encoder takes longer than they do.
NO_ENCODER = {"KNOWSVC_ENCODER": str(ROOT / "tests")}

# By default vLLM probes a public address to find its own, and reports usage.
VLLM_ENV = {
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
}
_CPU_ARGUMENTS = ["--dtype", "float32", "--enforce-eager", "--block-size", "32"]
# Up to three servers share the GPU.
VLLM_ARGUMENTS = ["--gpu-memory-utilization", "0.3"] if ON_GPU else _CPU_ARGUMENTS
# For releases that are made after the start. `knowsvc serve` turns LoRA on only for those that it finds.
SMALL_ADAPTERS = ["--lora-target-modules", "down_proj", "--enable-lora", "--max-loras", "2", "--max-lora-rank", "8"]


@dataclass
class Server:
    engine: str
    model: str
    url: str
    home: Path
    process: subprocess.Popen
    log: Path
    upstream: "Server | None" = None

    def openai(self, key="app-key"):
        http = openai.DefaultHttpxClient(verify=False)
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0, http_client=http)

    def http(self, method, path, key="admin-key", headers=(), **options):
        headers = dict(headers) | ({"authorization": f"Bearer {key}"} if key else {})
        # There is no TLS here, and loading the certificates would take longer than the request.
        return httpx.request(method, self.url + path, headers=headers, timeout=300, verify=False, **options)

    def metric(self, name):
        lines = self.http("GET", "/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith((f"{name} ", f"{name}{{")))


@contextmanager
def serving_here(engine, settings):
    """The same app on a thread of this process: it starts at once."""
    service = Service(engine, settings)
    with ThreadPoolExecutor(1) as other:  # Playwright keeps an event loop running on this thread.
        other.submit(asyncio.run, service.start()).result()
    config = uvicorn.Config(create_app(service), port=settings.port, log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started)
        yield Server("local", settings.model, f"http://127.0.0.1:{settings.port}", settings.home, None, None)
    finally:
        server.should_exit = True
        thread.join()


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def command(engine, model, port, context, vllm_arguments=()):
    """The engine "stock" is plain `vllm serve`."""
    if engine in ("local", "remote"):
        return [sys.executable, "-m", "knowsvc", "serve", model, "--engine", engine, "--port", str(port)]
    if engine == "stock":
        address = ["--host", "127.0.0.1", "--port", str(port), "--max-model-len", str(context)]
        return [
            str(VLLM_BIN / "python"),
            "-m",
            "vllm.entrypoints.cli.main",
            "serve",
            model,
            *address,
            *VLLM_ARGUMENTS,
            *vllm_arguments,
        ]
    ours = [str(VLLM_BIN / "python"), "-m", "knowsvc", "serve", model, "--engine", "vllm", "--port", str(port)]
    return [*ours, "--", *VLLM_ARGUMENTS, "--max-model-len", str(context), *vllm_arguments]


def forking(command):
    """A quicker start of vLLM. The fixtures `vllm_server` and `tiny_server` start as a user's does."""
    python, *arguments = command
    return command if ON_GPU else [python, "-P", str(ROOT / "tests/support/forked_vllm.py"), *arguments]


def environment(home, context=512):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("KNOWSVC_")}
    if NO_ENCODER.items() <= os.environ.items():
        inherited |= NO_ENCODER
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # vLLM would compile itself anew in each of its processes.
    # More threads than cores slow everything down tenfold, and several servers run at once.
    ours = {
        "KNOWSVC_HOME": str(home),
        "KNOWSVC_MAX_MODEL_LEN": str(context),
        "OMP_NUM_THREADS": "1",
        "KNOWSVC_DRAIN_SECONDS": "20",
        "KNOWSVC_AUDIT_RATE": "0",
        "KNOWSVC_CORS_ORIGINS": PAGE_ORIGIN,
        "KNOWSVC_AUTO_CALIBRATE": "false",
        "KNOWSVC_READER": "none",
    }
    return inherited | VLLM_ENV | ours


@functools.cache
def _download_small_model():
    """vLLM's own download needs a listing of the files, which not every mirror of the hub gives."""
    from transformers import AutoModelForCausalLM

    AutoModelForCausalLM.from_pretrained(SMALL_MODEL)


@contextmanager
def serving(engine, model, home, *, context=512, env=KEYS, vllm_arguments=(), forked=False):
    is_vllm = engine in ("vllm", "stock")
    if is_vllm and model == SMALL_MODEL:
        _download_small_model()
    port = free_port()
    started = command(engine, str(model), port, context, vllm_arguments)
    log = home / f"{engine}-{port}.log"
    home.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        process = subprocess.Popen(
            forking(started) if forked and is_vllm else started,
            env=environment(home, context) | env,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        server = Server(engine, str(model), f"http://127.0.0.1:{port}", home, process, log)
        wait_until(lambda: _is_up(server), seconds=600)
        yield server
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(condition, seconds=60):
    deadline, pause = time.monotonic() + seconds, 0.005
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still not so after {seconds} s")
        time.sleep(pause)
        pause = min(2 * pause, 0.1)


def _is_up(server):
    if server.process.poll() is not None:
        raise RuntimeError(f"The server exited:\n{server.log.read_text()[-4000:]}")
    try:
        return httpx.get(f"{server.url}/health", timeout=5, verify=False).is_success
    except httpx.TransportError:
        return False
