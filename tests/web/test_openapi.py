import os
import subprocess
import sys
from pathlib import Path

from cluster import Cluster, sample

SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")


def test_the_server_keeps_to_its_description(params, tmp_path):
    with Cluster(params, token="sesame") as cluster:
        # One job in each final state, so that every optional field is seen.
        done = cluster.submit(sample(1))
        assert cluster.ending(done) == "done"
        cluster.fault("break-witness")
        assert cluster.ending(cluster.submit(sample(2))) == "failed"
        cluster.order_gpu_node("drain")
        cluster.submit(sample(3, label="waits"))

        settings = {"JOB": done, "NODE": cluster.get("/v1/nodes")[0]["name"], "NO_PROXY": "*"}
        command = [SCHEMATHESIS, "--config-file", Path(__file__).with_name("schemathesis.toml"), "run"]
        command += [f"{cluster.url}/openapi.json", "--header", "Authorization: Bearer sesame", "--checks", "all"]
        command += ["--max-examples", os.environ.get("OPENAPI_EXAMPLES", "25"), "--seed", "1"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | settings, check=True)
