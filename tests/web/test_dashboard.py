import json
import re

from playwright.sync_api import expect

from cluster import Cluster, proofyard, sample

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>&amp;</b>"


def click(scope, name, role="button"):
    scope.get_by_role(role, name=name, exact=True).click()


def submit_file(page, text, **fields):
    if not page.locator("#submit-dialog").is_visible():
        click(page, "Submit a job")
    page.get_by_label("File", exact=True).set_input_files({"name": "job.json", "mimeType": "", "buffer": text.encode()})
    for name, value in fields.items():
        page.locator(f"#submit-form [name={name}]").fill(value)
    click(page, "Submit")


def test_a_file_is_submitted_and_watched_to_its_proof(page, cluster, params, tmp_path):
    job = tmp_path / "job.json"
    job.write_text(json.dumps(sample(1, sectors=6)))
    page.goto(f"{cluster.url}/#/pipeline")
    expect(page.locator(".verdict")).to_contain_text("Idle")
    submit_file(page, '{"kind": "porep"}')
    expect(page.locator("#submit-error")).to_contain_text("the job has no registered_proof")

    cluster.fault("stall-kernels")
    submit_file(page, "\ufeff" + job.read_text(), label="from the page")
    expect(page.locator(".label")).to_have_text("from the page")
    expect(page.locator(".cells .proving")).to_have_count(2)
    cluster.fault("stall-kernels", on=False)
    expect(page.locator(".cells .done")).to_have_count(3)
    expect(page.locator(".timeline .holding")).to_have_count(3)
    with page.expect_download() as download:
        click(page, "Download")
    proofyard("verify", job, download.value.path(), "--params", params)

    click(page, "Overview", "link")
    expect(page.locator(".refusals")).to_contain_text("the job has no registered_proof")
    click(page, "Pipeline", "link")
    expect(page.locator(".tile strong").first).to_have_text("1")
    assert 'jobs_refused_total{via="http"} 1\n' in cluster.call("GET", "/metrics").text
    expect(page.locator(".lane .holding")).to_have_count(3)
    expect(page.locator(".lane .track:has(.holding)")).to_have_count(2)
    expect(page.locator(".lane")).to_contain_text(re.compile(r"[1-9]\d*% busy"))


def test_a_job_waits_for_a_drained_node_and_is_cancelled_and_retried(page, cluster):
    page.goto(f"{cluster.url}/#/nodes")
    gpu_node = page.locator(".node:has(.lane)")
    click(gpu_node, "Drain")
    expect(gpu_node.locator("h2 .badge")).to_have_text("drained")
    job = cluster.submit(sample(2))

    click(page, "Jobs", "link")
    row = page.locator("tbody tr")
    expect(row).to_contain_text(re.compile("Waiting for a GPU node: .* is draining"))
    click(row, "Cancel")
    expect(row.locator(".badge:first-child")).to_have_text("cancelled")
    click(row, "Retry")
    expect(row.locator(".badge:first-child")).to_have_text("queued")

    click(page, "Nodes", "link")
    click(gpu_node, "Resume")
    assert cluster.ending(job) == "done"
    expect(gpu_node.locator(".chip")).to_contain_text("wpost-2k")


def test_a_click_reaches_only_the_job_that_it_was_meant_for(page, cluster):
    cluster.order_gpu_node("drain")
    older, newer = (cluster.submit(sample(seed)) for seed in (1, 2))
    page.goto(f"{cluster.url}/#/jobs?state=queued")
    page.get_by_role("button", name="Cancel").first.hover()
    newest = cluster.submit(sample(3))
    expect(page.locator(".tabs")).to_contain_text("queued 3")
    for clicks in (1, 2):
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        expect(page.locator("tbody .badge:first-child")).to_have_text(["cancelled", "queued"])

    page.mouse.move(0, 0)
    expect(page.locator("tbody .id")).to_have_text([newest[:8], older[:8]])
    assert cluster.get(f"/v1/jobs/{newer}")["state"] == "cancelled"
    page.get_by_label("Search", exact=True).fill(older)
    click(page, "cancelled 1", "link")
    expect(page.locator(".empty")).to_contain_text("No job matches")


def test_the_pipeline_says_what_to_add(page, cluster):
    page.goto(f"{cluster.url}/#/pipeline")
    cluster.fault("stall-synthesis")
    cluster.submit(sample(3, sectors=16))
    expect(page.locator(".verdict")).to_contain_text("Bottleneck: synthesis. Add synth nodes")
    expect(page.locator(".pipeline strong")).to_have_text(["6", "2", "0", "0", "0", "0"])
    cluster.fault("stall-kernels")
    cluster.fault("stall-synthesis", on=False)
    expect(page.locator(".verdict")).to_contain_text("Bottleneck: proving. Add GPUs")


def test_jobs_are_searched_paged_and_handled_in_bulk(page, cluster):
    cluster.order_gpu_node("drain")
    large = 2**64 - 1
    jobs = [cluster.submit(sample(n, label=f"Rack {n % 3}", miner_id=large if n == 7 else 1000)) for n in range(55)]
    page.goto(f"{cluster.url}/#/jobs")
    shown = page.locator("tbody .id")

    def expect_jobs(wanted):
        expect(shown).to_have_text([job[:8] for job in reversed(wanted)])

    expect_jobs(jobs[5:])
    click(page, "Older", "link")
    expect_jobs(jobs[:5])
    click(page, "Newer", "link")
    expect_jobs(jobs[5:])

    search = page.get_by_label("Search", exact=True)
    for text, wanted in [(jobs[1], [1]), (jobs[2][:8], [2]), (f"f0{large}", [7]), ("none", [])]:
        search.fill(text)
        expect_jobs([jobs[n] for n in wanted])
    search.fill(str(large))
    expect(page.locator("tbody")).to_contain_text(f"f0{large}")
    page.get_by_label("Search in").select_option("sector")
    search.fill("twelve")
    expect(page.locator(".empty")).to_contain_text("sector must be a whole number")
    page.get_by_label("Search in").select_option("")
    search.fill("")
    search.press_sequentially("rack 1", delay=300)
    expect_jobs(jobs[1::3])

    page.get_by_label("Select all on this page").check()
    click(page, "Cancel 18 selected")
    expect(page.locator("tbody .badge:first-child")).to_have_text(18 * ["cancelled"])
    page.get_by_label(f"Select job {jobs[1][:8]}").check()
    click(page, "Retry 1 selected")
    click(page, "cancelled 17", "link")
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Retry all that match")
    expect(page.locator(".notice")).to_contain_text("Retried 17 jobs")
    assert cluster.get("/v1/overview")["jobs"]["queued"] == 55


def test_markup_stays_text_and_an_error_shows_inline_at_any_width(page, cluster):
    cluster.fault("break-witness")
    job = cluster.submit(sample(4, label=MARKUP + 150 * "w"))
    page.set_viewport_size({"width": 360, "height": 800})
    for address in ["jobs", f"jobs/{job}", f"jobs?text={MARKUP[:4]}"]:
        page.goto(f"{cluster.url}/#/{address}")
        page.reload()
        expect(page.locator(".note.error")).to_contain_text("the witness breaks constraint")
        expect(page.locator(".label")).to_have_text(MARKUP + 150 * "w")
        expect(page.locator("main img, main b")).to_have_count(0)
        assert (page.title(), page.evaluate("document.documentElement.scrollWidth")) == ("Proofyard", 360)
    page.goto(f"{cluster.url}/#/jobs/<b>x")
    expect(page.locator(".empty")).to_contain_text("is not a job id")


def test_it_asks_for_the_token_and_says_when_the_coordinator_is_lost(page, params):
    with Cluster(params, token="sesame") as cluster:
        page.goto(cluster.url)
        token = page.get_by_label("Token", exact=True)
        token.fill("wrong")
        click(page, "Connect")
        expect(page.locator("#token-error")).to_be_visible()
        token.fill(" sesame ")
        click(page, "Connect")
        expect(page.locator(".tile")).to_have_count(4)
        page.reload()
        expect(page.locator(".tile")).to_have_count(4)

        cluster.kill()
        expect(page.locator("#lost")).to_contain_text("Lost the coordinator")
        cluster.start()
        expect(page.locator("#lost")).to_be_hidden()
        click(page, "Forget token")
        expect(token).to_be_visible()
        expect(page.locator(".tile")).to_have_count(0)
