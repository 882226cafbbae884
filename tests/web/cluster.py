"""A real `proofyard up`, from a build with the feature fault-tests."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import requests

ROOT = Path(__file__).parents[2]
PROGRAM = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/proofyard"
# Only a hang reaches it.
PATIENCE_SECONDS = 120
ENVIRONMENT = {"PROOFYARD_BACKEND": "cpu", "PROOFYARD_INSECURE_PARAMS": "true"}


def proofyard(*arguments: object) -> bytes:
    return subprocess.run([PROGRAM, *map(str, arguments)], env=ENVIRONMENT, check=True, stdout=subprocess.PIPE).stdout


def sample(seed: int, sectors: int = 1, **fields: object) -> dict[str, Any]:
    return json.loads(proofyard("sample", "wpost-2k", "--seed", seed, "--sectors", sectors)) | fields


def wait_for(what: str, look: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
    return found


@contextmanager
def redis_server() -> Iterator[str]:
    """Gives its URL."""
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        command = ["redis-server", "--port", "0", "--unixsocket", str(socket), "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                wait_for("Redis to listen", socket.exists)
                yield f"unix://{socket}"
            finally:
                server.kill()


class Cluster:
    def __init__(self, params: Path, *flags: str, token: str = "") -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._home = Path(self._folder.name)
        self._command = [PROGRAM, "up", "--grpc", "off", "--params", params, "--data", self._home, *flags]
        self._token = token
        self._session = requests.Session()
        self._session.trust_env = False
        self.address = "127.0.0.1:0"
        self.start()

    def start(self) -> None:
        """On the same port and store as before."""
        log = self._home / "log"
        settings = {"PROOFYARD_FAULTS": str(self._home), "PROOFYARD_TOKEN": self._token}
        with log.open("w") as file:
            command = [*self._command, "--listen", self.address]
            self._process = subprocess.Popen(command, env=ENVIRONMENT | settings, stderr=file)

        def listening() -> re.Match[str] | None:
            assert self._process.poll() is None, log.read_text()
            return re.search("listening on http://(.*)\n", log.read_text())

        self.address = wait_for("the server to listen", listening)[1]
        self.url = f"http://{self.address}"

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._folder.cleanup()

    def fault(self, name: str, *, on: bool = True) -> None:
        """See src/faults/mod.rs."""
        (Path.touch if on else Path.unlink)(self._home / name)

    def call(self, method: str, path: str, body: object = None, token: str = "") -> requests.Response:
        headers = {"Authorization": f"Bearer {token or self._token}"}
        response = self._session.request(
            method, self.url + path, json=body, headers=headers, timeout=2 * PATIENCE_SECONDS
        )
        assert response.ok, response.text
        return response

    def get(self, path: str) -> Any:
        return self.call("GET", path).json()

    def submit(self, job: dict[str, Any], token: str = "") -> str:
        return self.call("POST", "/v1/jobs", job, token).json()["id"]

    def create_token(self, tenant: str | None, role: str) -> str:
        return self.call("POST", "/v1/tokens", {"tenant": tenant, "role": role}).json()["token"]

    def lose_a_node(self, redis: str, name: str) -> None:
        """Starts a synth node and kills it. The cluster must be on that Redis."""
        command = [PROGRAM, "synth-node", "--redis", redis, "--name", name, "--lease", "1"]
        with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as node:
            wait_for("it to join", lambda: any(known["name"] == name for known in self.get("/v1/nodes?gone=true")))
            node.kill()

    def ending(self, job: str) -> str:
        return self.get(f"/v1/jobs/{job}?wait={PATIENCE_SECONDS}")["state"]

    def order_gpu_node(self, order: str) -> None:
        """Returns once the node has obeyed."""

        def node() -> dict[str, Any]:
            return next(node for node in self.get("/v1/nodes") if node["role"] == "gpu")

        self.call("POST", f"/v1/nodes/{node()['name']}/{order}")
        state = "drained" if order == "drain" else "working"
        wait_for(f"the node to be {state}", lambda: node()["state"] == state)
