"""Errors with documented exit codes, and the translation of library exceptions into them."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from starwise.core.errors import StarwiseError
from starwise.core.home import Home
from starwise.core.urls import find_certificate_failure, redact_urls

_DISK_FULL_TEXT = re.compile("(?i)no space left|disk is full|quota exceeded|file too large")
# MLflow discards the status code of a JSON response that is not in its own format: a proxy's.
_ACCESS_DENIED_TEXT = re.compile("(?i)unauthori[sz]ed|unauthenticated|not authenticated|forbidden")
_MIN_FREE_BYTES = 1 << 20


class LockTimeoutError(StarwiseError):
    """Another process holds the home's lock."""

    exit_code = 3


class ServiceUnavailableError(StarwiseError):
    """The disk, the memory or a server failed. The same run may succeed later."""

    exit_code = 4


class RowCountDropError(StarwiseError):
    """The source lost too many rows to publish without confirmation."""

    exit_code = 5


@dataclass(frozen=True)
class ExternalServer:
    """A server that the user can configure, and the environment variables that its client reads."""

    name: str
    url_variable: str
    credential_variables: str
    ca_variable: str

    def explain_failure(self, error: BaseException) -> ServiceUnavailableError:
        """Classify a failed request as a certificate, credential or connection failure."""
        causes = list(_iterate_causes(error))
        if reason := find_certificate_failure(" ".join(map(str, causes))):
            problem = (
                f"has a TLS certificate that cannot be verified ({reason}): correct it, "
                f"or set {self.ca_variable} to the file of the CA that signed it"
            )
        elif status := next(filter(None, map(_get_denial_status, causes)), None):
            problem = (
                f"denied access (HTTP {status.value} {status.phrase}): set "
                f"{self.credential_variables} for an account with read and write permission"
            )
        else:
            problem = (
                f"cannot be reached: start it, or unset {self.url_variable} to use the embedded one"
            )
        url = redact_urls(os.environ.get(self.url_variable, ""))
        return ServiceUnavailableError(f"{self.name} at {url} {problem}.")


MLFLOW = ExternalServer(
    "MLflow",
    "MLFLOW_TRACKING_URI",
    "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN,",
    "MLFLOW_TRACKING_SERVER_CERT_PATH",
)
PREFECT = ExternalServer(
    "Prefect",
    "PREFECT_API_URL",
    "PREFECT_API_AUTH_STRING (user:password) or PREFECT_API_KEY",
    "PREFECT_API_SSL_CERT_FILE",
)


def explain_error(error: BaseException, home: Home) -> StarwiseError | None:
    """Return `error` as a `StarwiseError` with its cause and fix, or None for a bug in Starwise.

    Exception types are matched by name, so that their libraries need not be imported.
    """
    causes = list(_iterate_causes(error))
    text = " ".join(map(str, causes))
    type_names = {f"{_get_package(cause)}.{type(cause).__name__}" for cause in causes}
    denied_packages = {_get_package(cause) for cause in causes if _get_denial_status(cause)}
    if _DISK_FULL_TEXT.search(text) or _is_disk_full(home):
        return ServiceUnavailableError(
            f"The disk is full: free some space for {home.root} and run again."
        )
    if isinstance(error, StarwiseError):
        return error
    if type_names & {"builtins.MemoryError", "_duckdb.OutOfMemoryException"}:
        return ServiceUnavailableError(
            "Memory ran out: close other programs, or use a larger machine."
        )
    if (
        denied_packages & {"mlflow", "requests"}
        or "mlflow.InvalidUrlException" in type_names
        or ("mlflow.MlflowException" in type_names and "API request to" in text)
    ):
        return MLFLOW.explain_failure(error)
    if denied_packages & {"prefect", "httpx"} or type_names & {
        "httpx.ConnectError",
        "httpx.ConnectTimeout",
        "httpx.ReadTimeout",
        "prefect.ServiceErrorThresholdExceeded",
    }:
        return PREFECT.explain_failure(error)
    if type_names & {"distributed.KilledWorker", "distributed.FutureCancelledError"}:
        return ServiceUnavailableError(
            "Dask lost its scheduler, or every worker that tried a fit: check them."
        )
    if isinstance(error, PermissionError):
        return ServiceUnavailableError(
            f"Permission is denied for {error.filename}: check who owns it."
        )
    return None


def _get_denial_status(error: BaseException) -> HTTPStatus | None:
    """Return 401 or 403 if `error` reports a response with that status."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if hasattr(error, "get_http_status_code"):
        status = error.get_http_status_code()
        if hasattr(error, "json") and (match := _ACCESS_DENIED_TEXT.search(str(error))):
            status = 403 if status == 403 or match[0].lower() == "forbidden" else 401
    return HTTPStatus(status) if status in (401, 403) else None


def _get_package(error: BaseException) -> str:
    return type(error).__module__.partition(".")[0]


def _is_disk_full(home: Home) -> bool:
    return home.root.exists() and shutil.disk_usage(home.root).free < _MIN_FREE_BYTES


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        if isinstance(error, BaseExceptionGroup):
            for member in error.exceptions:
                yield from _iterate_causes(member)
        error = error.__cause__ or error.__context__
