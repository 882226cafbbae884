"""Photographs each page of an empty, a busy, a failing and a crowded cluster, wide and narrow, light and dark.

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

from cluster import Cluster, proofyard, sample

WIDTHS = {"wide": 1280, "narrow": 390}
SECONDS_BUSY = 240


def photograph(browser: Browser, cluster: Cluster, scene: Path, job: str | None = None) -> None:
    addresses = {"overview": "", "jobs": "jobs", "nodes": "nodes"} | ({"job": f"jobs/{job}"} if job else {})
    for (name, address), width in itertools.product(addresses.items(), WIDTHS):
        page = browser.new_page(viewport={"width": WIDTHS[width], "height": 700})
        page.goto(f"{cluster.url}/#/{address}")
        page.wait_for_selector("main .card")
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{scene}-{name}-{width}-{scheme}.png", full_page=True)
        page.close()


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as params, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        proofyard("params", "generate", "wpost-2k", "winning-2k", "--params", params)
        with Cluster(Path(params)) as cluster:
            photograph(browser, cluster, folder / "empty")

            jobs = [cluster.submit(sample(n, 2 + n % 4 * 3, label=f"deadline {n}")) for n in range(90)]
            time.sleep(SECONDS_BUSY - 30)
            cluster.submit(json.loads(proofyard("sample", "winning-2k")))
            time.sleep(30)
            photograph(browser, cluster, folder / "busy", jobs[3])

            cluster.call("POST", f"/v1/jobs/{jobs[-2]}/cancel")
            cluster.fault("break-witness")
            broken = cluster.submit(sample(90, 6, priority="critical", label="<b>urgent</b> " + 25 * "and long "))
            cluster.ending(broken)
            cluster.fault("break-witness", on=False)
            cluster.fault("wrong")
            time.sleep(15)
            photograph(browser, cluster, folder / "failing", broken)

            for n in range(92, 1000):
                wide = cluster.submit(sample(n, 252 if n == 999 else 1))
            photograph(browser, cluster, folder / "crowded", wide)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
