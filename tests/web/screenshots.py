"""Photographs each page of a cluster that is empty, well, at risk and failing, wide and narrow, light and dark.

python tests/web/screenshots.py FOLDER
"""

import itertools
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from cluster import Cluster, proofyard, redis_server, sample

WIDTHS = {"wide": 1280, "narrow": 390}
PAGES = ["", "jobs", "pipeline", "nodes", "tenants"]
MINERS = {1006: "north", 1240: "north", 2417: "south"}


def photograph(browser: Browser, cluster: Cluster, scene: Path, pages: list[str], token: str = "") -> None:
    for address, width in itertools.product(pages, WIDTHS):
        page = browser.new_page(viewport={"width": WIDTHS[width], "height": 700})
        page.add_init_script(f"localStorage.setItem('proofyard-token', '{token}')")
        page.goto(f"{cluster.url}/#/{address}")
        page.wait_for_selector("main .card")
        name = "job" if "/" in address else address or "overview"
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{scene}-{name}-{width}-{scheme}.png", full_page=True)
        page.close()


def play(browser: Browser, cluster: Cluster, redis: str, folder: Path) -> None:
    photograph(browser, cluster, folder / "empty", PAGES)

    tokens = {miner: cluster.create_token(tenant, "submit") for miner, tenant in MINERS.items()}
    for seed, miner in enumerate(6 * list(MINERS)):
        cluster.ending(cluster.submit(sample(seed, miner_id=miner), tokens[miner]))
    for seed in range(3):
        winning = json.loads(proofyard("sample", "winning-2k", "--seed", seed)) | {"miner_id": 1006}
        cluster.ending(cluster.submit(winning, tokens[1006]))
    photograph(browser, cluster, folder / "well", PAGES)

    cluster.lose_a_node(redis, "synth-rack-2")
    soon = int(1000 * time.time()) + 90_000
    urgent = cluster.submit(sample(100, 400, miner_id=2417, deadline_ms=soon), tokens[2417])
    for seed in range(101, 105):
        cluster.submit(sample(seed, 20, miner_id=1240), tokens[1240])
    time.sleep(5)
    photograph(browser, cluster, folder / "risk", [*PAGES, f"jobs/{urgent}"])
    photograph(browser, cluster, folder / "tenant", ["", "jobs", "tenants"], tokens[2417])

    cluster.fault("break-witness")
    broken = cluster.submit(sample(90, 6, priority="critical", label="<b>urgent</b> " + 25 * "and long "))
    cluster.ending(broken)
    photograph(browser, cluster, folder / "failing", [*PAGES, f"jobs/{broken}"])


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as params, sync_playwright() as playwright, redis_server() as redis:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        proofyard("params", "generate", "wpost-2k", "winning-2k", "--params", params)
        with Cluster(Path(params), "--redis", redis) as cluster:
            play(browser, cluster, redis, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
