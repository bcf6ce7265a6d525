"""Flower and its Jobs page, in a real browser."""

import base64
import io
import re
from zipfile import ZipFile

from playwright.sync_api import expect

from panelforge.client import runs
from panelforge.storage.database import Store
from tests.cluster import flower_address
from tests.ledgers import copy_job
from tests.servers import until

MARKUP = '<img src=x onerror="window.hit=1"> 复发 {{ 1 }}'
expect.set_options(timeout=120_000)


def test_jobs_and_tasks_are_shown_as_they_really_ended(cluster, browser, undisturbed):
    short = ["--lease-seconds", 3]
    address = flower_address(cluster.start("flower", "--port", 0, *short))
    cluster.start("scheduler", *short)
    worker = cluster.start("worker", "--concurrency", 1, *short)
    with browser.new_page() as page, browser.new_page() as tasks:

        def listed(state, *patterns):
            tasks.goto(f"{address}tasks?state={state}", wait_until="networkidle")
            rows = tasks.locator("tbody tr").all_text_contents()
            return [row for row in rows if all(re.search(item, row) for item in patterns)]

        def counts():
            return page.request.get(address + "workers?json=1").json()["data"]

        until(counts, "Flower to hear from the worker")
        page.goto(address)
        page.get_by_role("link", name="Jobs").click()
        expect(page.locator("#jobs")).to_contain_text("No jobs")

        cluster.order("hold-1")
        job = cluster.submit(name=MARKUP)
        row = page.locator(f"#job-{job}")
        expect(row).to_contain_text(
            re.compile("running.*remaining.*1 serving.*holding draw 1", re.DOTALL)
        )
        until(lambda: listed("STARTED", re.escape(MARKUP), "holding draw 1"), "the running shard")
        runs.cancel(job, cluster.settings)
        expect(row).to_contain_text("cancelled")
        until(lambda: listed("REVOKED", "draw/1", "handed back"), "the cancelled shard")

        cluster.order("refuse-1")
        cluster.lift("hold-1")
        runs.resume(job, cluster.settings)
        expect(row).to_contain_text(re.compile("failed.*This study cannot be drilled", re.DOTALL))
        until(lambda: listed("FAILURE", "draw/1", "cannot be drilled"), "the failed shard")
        assert counts()[0]["task-failed"] == 1
        assert not listed("SUCCESS", "draw/1")
        assert page.request.get(f"{address}jobs/{job}/results.zip").status == 404

        cluster.lift("refuse-1")
        runs.resume(job, cluster.settings)
        expect(row).to_contain_text(re.compile("done.*Made 6 draws.*1 warning", re.DOTALL))
        expect(row).to_contain_text(MARKUP)
        assert page.evaluate("window.hit") is tasks.evaluate("window.hit") is None
        wanted = undisturbed()
        with page.expect_download() as download:
            row.get_by_role("link", name="All results").click()
        with ZipFile(io.BytesIO(download.value.path().read_bytes())) as archive:
            assert {name: archive.read(name) for name in wanted} == wanted
        row.get_by_role("link", name="Tables").click()
        expect(row).to_contain_text("This was only a drill.")
        with page.expect_download() as download:
            row.get_by_role("link", name="drill/totals.csv").click()
        assert download.value.path().read_bytes() == wanted["drill/totals.csv"]
        row.get_by_role("link", name="Report").click()
        expect(page.locator("body")).to_contain_text("Made 6 draws.")

        cluster.order("hold-0")
        cluster.submit("[drill]\nshards = 1")
        until(lambda: listed("STARTED", "holding draw 0") and counts()[0]["active"], "the shard")
        cluster.kill(worker)
        until(lambda: listed("FAILURE", "draw/0", "went silent"), "the killed worker's shard")
        assert not listed("STARTED", "draw")
        assert counts()[0]["active"] == 0

        for path in ("jobs/none", f"jobs/{job}/none.csv", "jobs/none/report.html"):
            assert page.request.get(address + path).status == 404
        assert page.request.get(address + "jobs", headers={"Host": "other.test"}).status == 403


def test_ten_thousand_jobs_behind_a_password_beyond_ascii(cluster, browser):
    job = cluster.submit()
    copy_job(Store(cluster.settings.store), job, 9_999)
    login = {"username": "zoë", "password": "pässwörd 密"}
    flower = cluster.start("flower", "--port", 0, PANELFORGE_FLOWER_AUTH=":".join(login.values()))
    address = flower_address(flower)
    with browser.new_page() as stranger, browser.new_page(http_credentials=login) as page:
        wrong = {"Authorization": "Basic " + base64.b64encode("zoë:é".encode()).decode()}
        for path in ("", f"/{job}", f"/{job}/report.html", f"/{job}/results.zip", f"/{job}/a.csv"):
            assert stranger.request.get(f"{address}jobs{path}").status == 401
            assert stranger.request.get(f"{address}jobs{path}", headers=wrong).status == 401
        page.goto(address + "jobs")
        rows = page.locator("#jobs tbody tr")
        expect(rows).to_have_count(50)
        page.get_by_role("link", name="Next").click()
        expect(page.locator("#jobs")).to_contain_text("51–100 of 10,000")
        for text, found in (("COPY 1234", 1), ("%", 0), (job[:10], 1)):
            page.get_by_role("searchbox").fill(text)
            page.keyboard.press("Enter")
            expect(rows).to_have_count(found)
        cluster.kill(flower)
        expect(page.locator("#stale")).to_be_visible()
    assert "Traceback" not in flower.log.read_text()


def test_flower_needs_no_store_and_makes_none(site, redis, browser):
    address = flower_address(site.start("flower", "--port", 0, "--broker", redis.url))
    with browser.new_page() as page:
        assert page.goto(address).ok
        page.goto(address + "jobs")
        expect(page.locator("#jobs")).to_contain_text("There is no store")
    assert not (site.folder / "store.sqlite").exists()
