"""A real etcd and API server on loopback. There is no kubelet: nodes and pods are only objects."""

import asyncio
import json
import os
import secrets
import socket
import ssl
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(os.environ.get("KUBERNETES_PROGRAMS", ROOT / ".kubernetes")) / "bin"
_CONTROLLERS = "job,daemonset,garbagecollector,disruption,persistentvolume-binder"
_USERS = {"admin": "admin,1,system:masters", "kube-scheduler": "system:kube-scheduler,2"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class LocalCluster:
    def __init__(self, folder):
        if not (PROGRAMS / "kube-apiserver").exists():
            raise SystemExit(f"{PROGRAMS} has no kube-apiserver: run make kubernetes-programs")
        self.folder, self.port, self._processes = Path(folder), free_port(), {}
        self._etcd = f"http://127.0.0.1:{free_port()}"
        self._tokens = {user: secrets.token_hex(16) for user in _USERS}
        self.admin = self.folder / "admin.kubeconfig"
        self.certificate = self.folder / "certs/apiserver.crt"

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self._processes)):
            self.stop(name)

    def _start(self):
        key = ["openssl", "genrsa", "-out", self.folder / "sa.key", "2048"]
        subprocess.run(key, check=True, capture_output=True)
        lines = (f"{self._tokens[user]},{identity}\n" for user, identity in _USERS.items())
        (self.folder / "tokens.csv").write_text("".join(lines))
        peer = f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd", "--data-dir=etcd",
            f"--listen-client-urls={self._etcd}", f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )  # fmt: skip
        self.start_api_server()
        self.write_kubeconfig("admin", self._tokens["admin"])
        self.kubectl("apply", "-f", ROOT / "deploy/kubernetes/1-access.yaml")
        self.token = self.kubectl("create", "token", "allotter", "-n", "allotter", "--duration=2h")
        self.restricted = self.write_kubeconfig("allotter", self.token)

    def start_api_server(self):
        self._run(
            "kube-apiserver", f"--etcd-servers={self._etcd}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}", "--endpoint-reconciler-type=none", "--cert-dir=certs",
            "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
            "--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key",
            f"--service-account-issuer=https://127.0.0.1:{self.port}",
            "--service-cluster-ip-range=10.0.0.0/24", "--delete-collection-workers=16",
            "--disable-admission-plugins=TaintNodesByCondition",
        )  # fmt: skip
        headers = {"Authorization": f"Bearer {self._tokens['admin']}"}
        probe = urllib.request.Request(f"https://127.0.0.1:{self.port}/readyz", headers=headers)
        deadline = time.monotonic() + 120
        while self._processes["kube-apiserver"].poll() is None and time.monotonic() < deadline:
            try:
                trust = ssl.create_default_context(cafile=self.certificate)
                direct = urllib.request.ProxyHandler({})
                opener = urllib.request.build_opener(
                    direct, urllib.request.HTTPSHandler(context=trust)
                )
                opener.open(probe, timeout=5).close()
                return
            except OSError:
                time.sleep(0.2)
        raise RuntimeError((self.folder / "kube-apiserver.log").read_text()[-2000:])

    def start_controllers(self):
        self._run(
            "kube-controller-manager", f"--kubeconfig={self.admin}", "--secure-port=0",
            "--leader-elect=false", f"--controllers={_CONTROLLERS}", "--kube-api-qps=200",
        )  # fmt: skip

    def start_kube_scheduler(self):
        """With its rate limit lifted."""
        kubeconfig = self.write_kubeconfig("kube-scheduler", self._tokens["kube-scheduler"])
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False},
        }
        (self.folder / "kube-scheduler.json").write_text(json.dumps(config))
        self._run("kube-scheduler", "--secure-port=0", "--config=kube-scheduler.json")

    def _run(self, name, *arguments):
        with open(self.folder / f"{name}.log", "ab") as log:
            self._processes[name] = subprocess.Popen(
                [PROGRAMS / name, *arguments], cwd=self.folder, stdout=log, stderr=log, env={}
            )

    def stop(self, name):
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def write_kubeconfig(self, name, token):
        server = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority": str(self.certificate),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name}}],
            "current-context": "local",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments, input=None):
        own = [f"--kubeconfig={self.admin}", f"--cache-dir={self.folder / 'cache'}"]
        command = [PROGRAMS / "kubectl", *own, *arguments]
        done = subprocess.run(command, input=input, text=True, capture_output=True, env={})
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.strip()

    def allotter_command(self, log, *options):
        """Under the RBAC of deploy/."""
        own = ["--kubeconfig", self.restricted, "--namespace", "allotter", "--log", log]
        return [sys.executable, "-m", "allotter", "kubernetes", *map(str, (*own, *options))]


async def in_parallel(calls, width=32):
    """Await an iterator's coroutines, a few at a time."""

    async def work():
        for call in calls:
            await call

    await asyncio.gather(*(work() for _ in range(width)))
