import functools
import http.server
import subprocess
import sys
import threading

import psutil
import pytest
from tests.flows.harness import assert_all_end, wait_until

from starwise.core.errors import StarwiseError
from starwise.ordinal.stan import programs, toolchain
from starwise.ordinal.stan.child_process import ChildCallError, call_in_child


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STARWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CMDSTAN", raising=False)
    return tmp_path / "cache"


def test_check_installs_nothing(empty_cache):
    usable, message = toolchain.check_toolchain()
    assert usable and "first use" in message
    assert not empty_cache.exists()


def test_cmdstan_variable_selects_toolchain(tmp_path, monkeypatch):
    installed = toolchain.provision()
    monkeypatch.setenv("STARWISE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CMDSTAN", str(installed.cmdstan))
    assert toolchain.provision() == installed
    assert not (tmp_path / "cache").exists()


def test_invalid_cmdstan_variable_raises(empty_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    assert toolchain.check_toolchain()[0] is False
    with pytest.raises(StarwiseError, match="holds no built CmdStan"):
        toolchain.provision()


def test_failed_install_gives_hint_and_leaves_no_toolchain(empty_cache, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(StarwiseError, match=r"could not be installed.*set CMDSTAN"):
            toolchain.provision(f"http://127.0.0.1:{server.server_port}/channel")
        server.shutdown()
    assert toolchain.find_toolchain() is None


def test_programs_are_cached_by_content(tmp_path):
    program = tmp_path / "program.stan"
    program.write_text("functions {\n#include functions/levels.stan\n}")
    first = programs.get_executable_path(program)
    assert "real sum_log_interval" in programs.read_source(program)
    program.touch()
    assert programs.get_executable_path(program) == first
    program.write_text("functions {\n#include functions/styles.stan\n}")
    assert programs.get_executable_path(program) != first


def test_child_error_propagates_to_parent(tmp_path):
    with pytest.raises(ChildCallError, match="JSONDecodeError"):
        call_in_child("json:loads", {"s": "{"}, tmp_path)


def test_chains_end_with_a_killed_parent(tmp_path, monkeypatch):
    programs.compile_program("ordinal/hierarchical")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = """
from starwise.ordinal.priors import ModelSpecification
from starwise.ordinal.simulate import simulate_ratings
from starwise.ordinal.stan.engine import run_stan
run_stan(simulate_ratings(200, 20, 2000)[0].compact(), ModelSpecification(), chains=2, warmup=10**7)
"""

    def find_sampling_processes():
        descendants = psutil.Process(parent.pid).children(recursive=True)
        return descendants if any(tmp_path.glob("*/chains/*.csv")) and len(descendants) > 1 else []

    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        try:
            descendants = wait_until(find_sampling_processes)
        finally:
            parent.kill()
    assert_all_end(descendants)
    assert not list(tmp_path.glob("starwise-stan-*"))
