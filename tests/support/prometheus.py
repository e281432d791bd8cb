"""A real Prometheus and a real Alertmanager on loopback."""

import json
import math
import subprocess
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx

from tests.support.servers import free_port, wait_until


class Prometheus(NamedTuple):
    address: str

    def series(self, expression):
        with suppress(httpx.TransportError, json.JSONDecodeError):
            reply = httpx.get(f"http://{self.address}/api/v1/query", params={"query": expression}).json()
            return reply["data"]["result"]
        return []

    def values(self, expression):
        return list(filter(math.isfinite, (float(each["value"][1]) for each in self.series(expression))))

    def firing(self):
        return {each["metric"]["alertname"] for each in self.series('ALERTS{alertstate="firing"}')}


@contextmanager
def _running(*command):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def running_prometheus(program, folder, servers, **config):
    targets = [server.url.removeprefix("http://") for server in servers]
    job = {"job_name": "knowsvc", "static_configs": [{"targets": targets}]}
    often = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (folder / "prometheus.yml").write_text(json.dumps({"global": often, "scrape_configs": [job], **config}))
    prometheus = Prometheus(f"127.0.0.1:{free_port()}")
    files = (f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb")
    with _running(program("prometheus"), *files, f"--web.listen-address={prometheus.address}"):
        wait_until(lambda: prometheus.values("sum(up)") == [len(servers)])
        yield prometheus


@contextmanager
def running_alertmanager(program, folder, config):
    """Its address."""
    (folder / "alertmanager.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    files = (f"--config.file={folder}/alertmanager.yml", f"--storage.path={folder}/alerts")
    with _running(
        program("prometheus-alertmanager"), *files, f"--web.listen-address={address}", "--cluster.listen-address="
    ):
        yield address
