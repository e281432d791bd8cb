"""A Ray cluster of two nodes with one core each."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support import servers


class Node(NamedTuple):
    address: str
    # What a command starts with, to run on this node.
    entry: list


class Cluster(NamedTuple):
    address: str
    entry: list
    environment: dict
    processes: list

    def workers(self, node):
        family = psutil.Process(self.processes[node].pid).children(recursive=True)
        return [each for each in family if "".join(each.cmdline()[:1]).startswith("ray::RayWorker")]


def _ip(*arguments):
    return subprocess.run(["ip", *arguments], capture_output=True).returncode == 0


def _in_namespaces(stack, hidden):
    """Two network namespaces that reach only each other, where the machine allows them. The second lacks `hidden`."""
    first, second = names = [f"knowsvc-{secrets.token_hex(4)}" for _ in range(2)]
    for name in names:
        if not (shutil.which("ip") and _ip("netns", "add", name)):
            return None
        stack.callback(_ip, "netns", "delete", name)
    if not _ip("-n", first, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", second):
        return None
    for number, name in enumerate(names, 1):
        assert _ip("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "wire")
        assert _ip("-n", name, "link", "set", "wire", "up") and _ip("-n", name, "link", "set", "lo", "up")
    hiding = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(hidden)]
    return [
        Node("10.77.0.1", ["ip", "netns", "exec", first]),
        Node("10.77.0.2", ["ip", "netns", "exec", second, *hiding]),
    ]


def _stop(process):
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def two_nodes(folder, trainers_folder):
    """Each node has a folder and a home of its own. Without namespaces, both are on loopback."""
    with ExitStack() as stack:
        nodes = _in_namespaces(stack, trainers_folder)
        environment = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        if nodes is None:
            nodes, environment = [Node("127.0.0.1", [])] * 2, environment | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        port, processes = servers.free_port(), []
        address = f"{nodes[0].address}:{port}"
        roles = [["--head", f"--port={port}", "--include-dashboard=false"], [f"--address={address}"]]
        for number, (node, role) in enumerate(zip(nodes, roles, strict=True)):
            (own := folder / f"node-{number}").mkdir()
            sizes = ["--num-cpus=1", f"--object-store-memory={2**27}", f"--node-ip-address={node.address}"]
            command = [*node.entry, Path(sys.executable).with_name("ray"), "start", "--block", *role, *sizes]
            log = own / "log"
            options = {"cwd": own, "stdout": stack.enter_context(log.open("w")), "stderr": subprocess.STDOUT}
            options["env"] = servers.environment(own / "home") | environment | {"PYTHONUNBUFFERED": "1"}
            processes.append(process := subprocess.Popen(command, start_new_session=True, **options))
            stack.callback(_stop, process)
            servers.wait_until(lambda: "Ray runtime started" in log.read_text() or process.poll(), seconds=200)  # noqa: B023
            assert process.poll() is None, log.read_text()
        yield Cluster(address, nodes[0].entry, environment, processes)
