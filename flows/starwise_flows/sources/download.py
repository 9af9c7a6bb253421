"""Downloads of the public releases' zip archives, cached and verified."""

import os
import zipfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from starwise.core import progress
from starwise.core.errors import InputError, StarwiseError
from starwise.core.home import get_cache_directory
from starwise.core.urls import find_certificate_failure, redact_urls

MAX_RETRIES = 2
_TIMEOUT_SECONDS = 30
_GROUPLENS_URL = "https://files.grouplens.org/datasets/movielens"
_KAGGLE_URL = "https://www.kaggle.com/api/v1/datasets/download"


@dataclass(frozen=True)
class Download:
    """The location of a release of `dataset`, and its checksum where one is known."""

    dataset: str
    url: str
    sha256: str | None = None


def _describe_movielens(name: str, sha256: str | None = None) -> Download:
    return Download("movies", f"{_GROUPLENS_URL}/{name}.zip", sha256)


DOWNLOADS = {
    "goodbooks-10k": Download(
        "books",
        "https://github.com/zygmuntz/goodbooks-10k/releases/download/v1.0/goodbooks-10k.zip",
        "261b97b56db61f3fb2ce5aadbb13704d30179fcc986c17ace665a0af9ed00731",
    ),
    "ml-25m": _describe_movielens(
        "ml-25m", "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa"
    ),
    "ml-latest-small": _describe_movielens(
        "ml-latest-small", "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436"
    ),
    **{name: _describe_movielens(name) for name in ("ml-100k", "ml-1m", "ml-32m", "ml-latest")},
    "anime-2020": Download("anime", f"{_KAGGLE_URL}/hernan4444/anime-recommendation-database-2020"),
    "anime-2017": Download("anime", f"{_KAGGLE_URL}/CooperUnion/anime-recommendations-database"),
}
DEFAULT_RELEASES = {"books": "goodbooks-10k", "movies": "ml-25m", "anime": "anime-2020"}


def get_archive_path(release: str) -> Path:
    """Return the path of the release's archive in the cache, whether or not it exists."""
    return get_cache_directory() / "downloads" / f"{release}.zip"


def download_release(release: str) -> Path:
    """Return the path of the release's archive, downloading it unless it is cached.

    `STARWISE_MIRROR` replaces the publisher with a server that has the archive as RELEASE.zip.

    Raises:
        InputError: `release` is not in `DOWNLOADS`.
        StarwiseError: The download failed, is not a zip archive or has the wrong checksum.
    """
    if release not in DOWNLOADS:
        raise InputError(f"There is no release '{release}'; choose from {', '.join(DOWNLOADS)}.")
    import filelock

    target, expected = get_archive_path(release), DOWNLOADS[release]
    mirror = os.environ.get("STARWISE_MIRROR")
    url = f"{mirror.rstrip('/')}/{target.name}" if mirror else expected.url
    target.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(target.with_suffix(".lock")):
        # Only a verified download or the user's own copy is ever given this name.
        if not target.exists():
            _fetch_archive(url, expected, target)
    return target


def _fetch_archive(url: str, expected: Download, target: Path) -> None:
    import pooch
    import requests

    unverified = target.with_suffix(".unchecked")
    unverified.unlink(missing_ok=True)
    pooch.get_logger().setLevel("ERROR")
    fetcher = pooch.create(
        path=target.parent,
        base_url="",
        registry={unverified.name: expected.sha256},
        urls={unverified.name: url},
        retry_if_failed=MAX_RETRIES,
    )
    hint = (
        f"save {redact_urls(url)} as {target}, "
        f"or put it in DIR/{expected.dataset}/ and pass --data DIR"
    )
    with ExitStack() as stack:
        bar = _ProgressBar(f"Downloading {target.name}", stack)
        try:
            fetcher.fetch(
                unverified.name,
                downloader=pooch.HTTPDownloader(bar, chunk_size=1 << 20, timeout=_TIMEOUT_SECONDS),
            )
        except requests.RequestException as error:
            if reason := find_certificate_failure(str(error)):
                cause = f"the server's TLS certificate cannot be verified: {reason}"
                hint = f"set REQUESTS_CA_BUNDLE to the file of the CA that signed it, or {hint}"
            elif error.response is not None:
                cause = f"HTTP {error.response.status_code}"
            else:
                cause = "no connection, or it was interrupted"
            raise StarwiseError(
                f"{target.name} could not be downloaded ({cause}): {hint}."
            ) from error
        except ValueError as error:
            raise StarwiseError(
                f"{target.name} does not match its known checksum; if the publisher has changed "
                f"it, {hint}."
            ) from error
    if not zipfile.is_zipfile(unverified):
        unverified.unlink()
        raise StarwiseError(f"The server sent a page in place of {target.name}: {hint}.")
    unverified.replace(target)


class _ProgressBar:
    """The part of tqdm's interface that pooch calls."""

    def __init__(self, label: str, stack: ExitStack) -> None:
        self.label = label
        self.stack = stack
        self.total = 0
        self.step: progress.Step | None = None

    def update(self, n_bytes: int) -> None:
        if self.step is None:
            self.step = self.stack.enter_context(
                progress.track_step(self.label, self.total or None)
            )
        self.step.advance(min(n_bytes, self.total - self.step.done) if self.total else n_bytes)

    def reset(self) -> None:
        """Do nothing: pooch then reports the total again, which `update` clamps."""

    def close(self) -> None:
        self.stack.close()
