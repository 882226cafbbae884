import re
import time

from playwright.sync_api import expect

from cluster import Cluster, redis_server, sample
from test_dashboard import click

MARKUP = "<img src=x> & co"


def sign_in(page, cluster, token):
    page.goto(cluster.url)
    page.get_by_label("Token", exact=True).fill(token)
    click(page, "Connect")


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_all_is_well_and_each_miner_has_its_margins(page, cluster):
    for seed, miner in enumerate([1000, 2000, 1000]):
        assert cluster.ending(cluster.submit(sample(seed, miner_id=miner))) == "done"
    page.goto(cluster.url)
    expect(page.locator(".status.well h1")).to_have_text("Everything is on time")
    margins = r"WindowPoSt\d+ min \d+ s\d+ min \d+ s"
    expect(page.locator(".posts tbody tr")).to_have_text(
        [re.compile(f"f01000{margins}0 of 2"), re.compile(f"f02000{margins}0 of 1")]
    )
    expect(page.locator(".tile strong")).to_have_text(["0", "none", re.compile(r"\d+%"), "0"])
    assert_fits_a_phone(page)
    page.locator(".posts .cell").first.click()
    expect(page.locator(".timeline")).to_be_visible()


def test_a_proof_at_risk_is_named_with_its_cause_and_cure_and_then_its_lost_time(page, cluster):
    assert cluster.ending(cluster.submit(sample(1))) == "done"
    cluster.order_gpu_node("drain")
    page.goto(cluster.url)
    expect(page.locator(".status")).to_contain_text("No GPU node takes work")

    job = cluster.submit(sample(2, miner_id=1234))
    expect(page.locator(".status.bad h1")).to_have_text("1 proof is at risk")
    expect(page.locator(".risks")).to_contain_text(
        re.compile("f01234's WindowPoSt due in .* is draining.To do: Start, resume")
    )
    assert_fits_a_phone(page)
    click(page, "f01234's WindowPoSt", "link")
    expect(page.locator("h2 .badge")).to_have_text(["queued", "at risk"])
    expect(page.locator(".slow tbody td").first).to_have_text("Queued")

    cluster.call("POST", f"/v1/jobs/{job}/cancel")
    missed = cluster.submit(sample(3, miner_id=1234, deadline_ms=int(1000 * time.time()) + 5000))
    assert cluster.ending(missed) == "failed"
    cluster.order_gpu_node("resume")
    click(page, "Overview", "link")
    expect(page.locator(".status.uneasy")).to_contain_text(re.compile("f01234's WindowPoSt from .* was missed"))
    expect(page.locator(".posts tbody tr").first).to_contain_text("1 of 2")


def test_a_lost_node_is_shown_until_it_is_forgotten(page, params):
    with redis_server() as redis, Cluster(params, "--redis", redis) as cluster:
        cluster.lose_a_node(redis, "rack-7")
        page.goto(cluster.url)
        expect(page.locator(".lost tbody tr")).to_have_text([re.compile("rack-7.* ago")])
        expect(page.locator(".tile strong").last).to_have_text("1")
        assert_fits_a_phone(page)
        click(page, "Forget")
        expect(page.locator(".lost")).to_have_count(0)


def test_each_role_sees_its_own_and_is_offered_only_what_it_may_do(page, params):
    with Cluster(params, token="sesame") as cluster:
        submitter, reader = (cluster.create_token(MARKUP, role) for role in ("submit", "read"))
        assert cluster.ending(cluster.submit(sample(1, miner_id=1111), submitter)) == "done"
        cluster.order_gpu_node("drain")
        cluster.submit(sample(2, miner_id=1111), submitter)
        cluster.submit(sample(3, miner_id=2222))

        for token, buttons in [(submitter, ["Submit a job", "Cancel"]), (reader, [])]:
            sign_in(page, cluster, token)
            expect(page.locator("#own-tenant")).to_have_text(MARKUP)
            expect(page.locator(".status h1")).to_have_text("1 proof is at risk")
            expect(page.locator(".risks")).to_contain_text("Tell the cluster's operator")
            expect(page.locator("main")).not_to_contain_text("f02222")
            expect(page.locator("nav a:visible")).to_have_text(["Overview", "Jobs", "Usage"])
            expect(page.locator("button:visible")).to_have_text(["Forget token", *buttons])
            click(page, "Usage", "link")
            expect(page.locator("tbody tr")).to_have_text([re.compile(f"{MARKUP}f01111WindowPoSt10")])
            expect(page.locator("main img")).to_have_count(0)
            click(page, "Forget token")

        sign_in(page, cluster, "sesame")
        expect(page.locator(".status h1")).to_have_text("2 proofs are at risk")
        click(page, "Tenants", "link")
        expect(page.locator(".terms tbody bdi")).to_have_text([MARKUP, "default"])
        assert_fits_a_phone(page)
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Revoke").first.click()
        expect(page.locator(".tokens .badge")).to_have_text("revoked")
