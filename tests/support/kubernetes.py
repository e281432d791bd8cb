"""A real Kubernetes API server on loopback, with its etcd. It has no controller and no node, so no pod runs."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx

from tests.support.servers import free_port, wait_until


@contextmanager
def running_kubernetes(program, folder):
    """A client of it. Its kubeconfig is `folder / "config"`."""
    clients, peers, url = (f"{scheme}://127.0.0.1:{free_port()}" for scheme in ("http", "http", "https"))
    token, key, log = secrets.token_hex(16), folder / "accounts.key", folder / "log"
    subprocess.run([program("openssl"), "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters")
    config = {
        "clusters": [{"name": "test", "cluster": {"server": url, "insecure-skip-tls-verify": True}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))
    flags = {
        "etcd": {
            "data-dir": folder / "etcd",
            "unsafe-no-fsync": "true",
            **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), clients),
            **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), peers),
            "initial-cluster": f"default={peers}",
        },
        "kube-apiserver": {
            "etcd-servers": clients,
            **dict.fromkeys(("bind-address", "advertise-address"), "127.0.0.1"),
            # Without this it refuses to advertise a loopback address.
            "endpoint-reconciler-type": "none",
            "secure-port": url.rpartition(":")[2],
            "cert-dir": folder,
            "token-auth-file": folder / "tokens",
            "service-account-issuer": url,
            **dict.fromkeys(("service-account-key-file", "service-account-signing-key-file"), key),
            "service-cluster-ip-range": "10.0.0.0/24",
            # Only a controller would let a deleted claim go.
            "disable-admission-plugins": "StorageObjectInUseProtection",
        },
    }
    with ExitStack() as stack:
        output, processes = stack.enter_context(log.open("w")), []
        for name, own in flags.items():
            command = [program(name), *(f"--{flag}={value}" for flag, value in own.items())]
            processes.append(stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output)))
            stack.callback(processes[-1].kill)
        headers = {"authorization": f"Bearer {token}"}
        http = stack.enter_context(
            httpx.Client(base_url=url, headers=headers, verify=False, trust_env=False, timeout=60)
        )

        def is_ready():
            assert all(process.poll() is None for process in processes), log.read_text()[-4000:]
            with suppress(httpx.TransportError):
                return http.get("/readyz").is_success

        wait_until(is_ready, seconds=180)
        yield http
