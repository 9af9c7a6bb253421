"""Downloads, against a server on loopback."""

import hashlib
import io
import socket
import zipfile
from http.server import BaseHTTPRequestHandler

import pytest
from tests.loopback import create_certificate, create_handler, serve_http

from starwise.core.errors import StarwiseError
from starwise_flows.source_lookup import locate_source
from starwise_flows.sources import download as downloads


def build_archive():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("ml-25m/ratings.csv", "userId,movieId,rating,timestamp\n1,1,4.0,1\n")
        writer.writestr("ml-25m/movies.csv", "movieId,title,genres\n1,Tide (1999),Drama\n")
    return archive.getvalue()


ZIP = build_archive()


@pytest.fixture
def responses(tmp_path, monkeypatch):
    """The server's queue of responses, each a body and its Content-Length header."""
    queue = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body, length = queue.pop(0)
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setattr(downloads, "MAX_RETRIES", 1)
    monkeypatch.setenv("STARWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("STARWISE_MIRROR", raising=False)
    with serve_http(Handler) as url:
        pinned = downloads.Download("movies", f"{url}/ml-25m.zip", hashlib.sha256(ZIP).hexdigest())
        unpinned = downloads.Download("movies", f"{url}/ml-1m.zip")
        monkeypatch.setattr(downloads, "DOWNLOADS", {"ml-25m": pinned, "ml-1m": unpinned})
        yield queue


def test_truncated_download_is_retried_and_then_cached(responses):
    responses += [(ZIP[:50], len(ZIP)), (ZIP, len(ZIP))]
    source = locate_source("movies", None, {})
    assert (source.release, source.archive.read_bytes(), responses) == ("ml-25m", ZIP, [])
    assert locate_source("movies", None, {}).input_hash == source.input_hash


def test_wrong_checksum_is_never_cached(responses):
    responses += [(ZIP + b"!", len(ZIP) + 1)] * 2
    with pytest.raises(StarwiseError, match="checksum"):
        downloads.download_release("ml-25m")
    assert not downloads.get_archive_path("ml-25m").exists()


def test_html_response_is_never_cached(responses):
    responses += [(b"<html>", 6)]
    with pytest.raises(StarwiseError, match="sent a page"):
        downloads.download_release("ml-1m")
    assert not downloads.get_archive_path("ml-1m").exists()


def test_connection_error_names_the_cache_path(responses, monkeypatch):
    target = downloads.get_archive_path("ml-25m")
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        mirror = f"http://127.0.0.1:{closed_socket.getsockname()[1]}"
        monkeypatch.setenv("STARWISE_MIRROR", mirror)
        with pytest.raises(StarwiseError) as raised:
            locate_source("movies", None, {})
        assert f"save {mirror}/ml-25m.zip as {target}" in str(raised.value)
        target.write_bytes(ZIP)
        assert locate_source("movies", None, {}).release == "ml-25m"


def test_error_omits_the_mirror_password(responses, monkeypatch):
    with serve_http(create_handler(401)) as url:
        monkeypatch.setenv("STARWISE_MIRROR", url.replace("//", "//me:hunter2@"))
        with pytest.raises(StarwiseError, match="HTTP 401") as raised:
            downloads.download_release("ml-25m")
    assert f"save {url}/ml-25m.zip" in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_certificate_error_names_a_variable_that_fixes_it(responses, monkeypatch, tmp_path):
    certificate = create_certificate(tmp_path)
    with serve_http(create_handler(200, ZIP), certificate) as url:
        monkeypatch.setenv("STARWISE_MIRROR", url)
        with pytest.raises(StarwiseError, match=r"self.signed certificate.*REQUESTS_CA_BUNDLE"):
            downloads.download_release("ml-25m")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert downloads.download_release("ml-25m").read_bytes() == ZIP
