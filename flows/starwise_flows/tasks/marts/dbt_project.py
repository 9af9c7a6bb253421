"""Running dbt on the bundled project, in a child process: its global state is not thread-safe."""

import os
import shutil
import subprocess
import uuid
from importlib.metadata import version
from pathlib import Path

from starwise.core.home import compute_digest, get_bundled_directory, get_cache_directory
from starwise.core.subprocesses import build_module_command, run_supervised
from starwise_flows.environment import get_duckdb_memory_limit
from starwise_flows.tasks.marts import dbt_main

OUTPUT_FILE = "output.txt"
_PARTIAL_PARSE_FILE = "partial_parse.msgpack"


def run_dbt(target_directory: Path, *arguments: str, target: str = "build") -> int:
    """Run `dbt ARGUMENTS` in the parent of `target_directory`, and return its exit code.

    Args:
        target_directory: Recreated to hold dbt's artifacts, and its output in `OUTPUT_FILE`.
        arguments: A dbt command and its options.
        target: A target of profiles.yml. Its partial parse is kept in the cache.
    """
    project, target_directory = get_bundled_directory("dbt"), target_directory.resolve()
    shutil.rmtree(target_directory, ignore_errors=True)
    target_directory.mkdir()
    parse_path = target_directory / _PARTIAL_PARSE_FILE
    cache_path = _get_parse_directory() / f"{target}.msgpack"
    if is_cached := cache_path.exists():
        cache_path.copy(parse_path)
    command = build_module_command(
        dbt_main.__name__,
        *arguments,
        *("--project-dir", project, "--profiles-dir", project, "--target", target),
        *("--target-path", target_directory, "--log-path", target_directory),
        *("--log-level-file", "none", "--no-use-colors"),
        *("--no-version-check", "--no-send-anonymous-usage-stats"),
    )
    with (
        (target_directory / OUTPUT_FILE).open("wb") as output,
        run_supervised(
            command,
            [target_directory],
            cwd=target_directory.parent,
            env=os.environ
            | {"STARWISE_DUCKDB_MEMORY": get_duckdb_memory_limit(), "PYTHONUTF8": "1"},
            stdout=output,
            stderr=subprocess.STDOUT,
        ) as child,
    ):
        exit_code = child.wait()
    if not (exit_code or is_cached):
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        parse_path.copy(cache_path.with_suffix(f".{uuid.uuid4().hex}")).replace(cache_path)
    return exit_code


def list_project_files() -> list[Path]:
    """Return the source files of the dbt project, without the output of a developer's dbt runs."""
    project = get_bundled_directory("dbt")
    patterns = "*.yml", "macros/**/*", "models/**/*", "seeds/**/*", "tests/**/*"
    paths = (path for pattern in patterns for path in project.glob(pattern))
    return [path for path in paths if path.is_file() and not path.name.startswith(".")]


def _get_parse_directory() -> Path:
    """Return the cache directory of this content and location of the project, and of this dbt."""
    versions = map(version, ("dbt-core", "dbt-duckdb", "duckdb"))
    return (
        get_cache_directory()
        / "dbt"
        / compute_digest(list_project_files(), str(get_bundled_directory("dbt")), *versions)
    )
