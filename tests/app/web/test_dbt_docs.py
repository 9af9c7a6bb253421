"""The dbt docs that `starwise ui` serves."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from starwise.core.home import get_bundled_directory

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def read_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*")}


def read_until_match(stream, pattern):
    lines = []
    for line in stream:
        if match := re.search(pattern, line):
            return match[1]
        lines.append(line)
        assert "unavailable" not in line, lines
    raise AssertionError(lines)


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    """The URLs of the site and the docs. Checks that `ui` leaves no file outside its home."""
    root = tmp_path_factory.mktemp("ui")
    working_directory, temporary_directory = root / "cwd", root / "tmp"
    working_directory.mkdir()
    temporary_directory.mkdir()
    project_times = read_modification_times(get_bundled_directory("dbt"))
    environment = os.environ | {
        "STARWISE_HOME": str(root / "home"),
        "TMPDIR": str(temporary_directory),
        # `ui` only links to the servers that these name, and does not start its own.
        "MLFLOW_TRACKING_URI": "http://127.0.0.1:9",
        "PREFECT_API_URL": "http://127.0.0.1:9/api",
    }
    command = [Path(sys.executable).with_name("starwise"), "ui", "--no-browser", "--port", "0"]
    with subprocess.Popen(
        command, cwd=working_directory, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield [
                read_until_match(process.stderr, rf"{prefix} at (http://127\.0\.0\.1:\d+)")
                for prefix in ("Starwise is", "dbt docs are")
            ]
        finally:
            process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0
    assert [*working_directory.iterdir(), *temporary_directory.iterdir()] == []
    assert read_modification_times(get_bundled_directory("dbt")) == project_times


def test_site_links_to_docs_with_tracking_disabled(urls):
    site_url, docs_url = urls
    assert f'href="{docs_url}"' in httpx.get(site_url, timeout=60).text
    response = httpx.get(f"{docs_url}/manifest.json", timeout=60)
    assert response.json()["metadata"]["send_anonymous_usage_stats"] is False
    assert response.headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert httpx.get(docs_url, headers={"Host": "example.test"}).status_code == 400


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
def test_docs_show_contracts_and_request_no_other_host(urls):
    _, docs_url = urls
    request_urls, errors = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.on("request", lambda request: request_urls.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(f"{docs_url}/#!/model/model.starwise.ratings")
        expect(page.get_by_text("tinyint", exact=True)).to_be_visible(timeout=60_000)
    assert {url for url in request_urls if not url.startswith((docs_url, "data:"))} == set()
    assert [error for error in errors if "Content Security Policy" in error] == []
