"""The services of docker-compose.yml as plain processes: same commands, settings and checks."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml
from tests.flows.harness import BIN, wait_until

from starwise.core.subprocesses import run_supervised
from starwise_flows.runtime.servers import find_free_port

ROOT = Path(__file__).resolve().parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())


def require_program(program, *directories):
    path = shutil.which(program, path=os.pathsep.join([*map(str, directories), os.environ["PATH"]]))
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return Path(path)


class NativeCompose:
    """Maps each host name to loopback, each port to a free one and each volume to a directory."""

    def __init__(self, directory, environment, stack, **variables):
        self.directory, self.environment, self.stack = directory, environment, stack
        self.variables = variables
        self.ports = {port: find_free_port() for port in ("4200", "5000", "5432", "8400", "8786")}
        self.processes = []

    def localize(self, text):
        text = re.sub(
            r"\$\{(\w+)(?::[-?]([^}]*))?\}", lambda m: self.variables.get(m[1], m[2]), text
        )
        text = re.sub(
            r"\b(postgres|prefect|mlflow|dask)(?=:\d|', \d)|0\.0\.0\.0", "127.0.0.1", text
        )
        text = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda m: str(self.ports[m[1]]), text)
        return re.sub("/srv|/home/starwise", str(self.directory), text)

    def get_environment(self, service):
        declared = COMPOSE["services"][service]["environment"]
        path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        home = {"PREFECT_HOME": str(self.directory / f"prefect-of-{service}")}
        return self.environment | path | home | {k: self.localize(v) for k, v in declared.items()}

    def start(self, service):
        command = COMPOSE["services"][service]["command"]
        arguments = shlex.split(command) if isinstance(command, str) else command
        return self._spawn(
            service, [*map(self.localize, arguments)], env=self.get_environment(service)
        )

    def wait_until_healthy(self, *services):
        for service in services:
            check = [*map(self.localize, COMPOSE["services"][service]["healthcheck"]["test"][1:])]
            wait_until(lambda s=service, c=check: self._is_healthy(s, c), pause=2)

    def start_postgres(self):
        """Reproduce the image's entry point with this machine's PostgreSQL."""
        bin_directory = (
            require_program("initdb", *Path("/usr/lib/postgresql").glob("*/bin")).resolve().parent
        )
        settings = self.get_environment("postgres")
        self.environment = self.environment | {"PGPASSWORD": settings["POSTGRES_PASSWORD"]}
        user, port = settings["POSTGRES_USER"], str(self.ports["5432"])
        directory = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        (directory / "password").write_text(settings["POSTGRES_PASSWORD"])
        process_options = {"cwd": directory}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(directory, "nobody")
            process_options["user"] = "nobody"
        initdb_options = [
            "-D",
            "data",
            "-U",
            user,
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
        ]
        subprocess.run(
            [bin_directory / "initdb", "--no-sync", *initdb_options], check=True, **process_options
        )
        server_options = ["-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        self._spawn("postgres", [bin_directory / "postgres", *server_options], **process_options)
        self.wait_until_healthy("postgres")
        psql = [bin_directory / "psql", "-h", "127.0.0.1", "-p", port, "-U", user, "postgres", "-c"]
        create_database = f"create database {settings['POSTGRES_DB']}"
        for statement in (create_database, COMPOSE["configs"]["databases"]["content"]):
            subprocess.run([*psql, statement], env=self.environment, check=True)

    def _spawn(self, service, command, **options):
        log = self.directory / f"{service}-{len(self.processes)}.log"
        stream = self.stack.enter_context(log.open("w"))
        options = {"cwd": self.directory, "stdout": stream, "stderr": stream} | options
        process = self.stack.enter_context(run_supervised(command, **options))
        self.processes.append((process, log))
        return process

    def _is_healthy(self, service, check):
        for process, log in self.processes:
            assert process.poll() is None, log.read_text()
        environment = self.get_environment(service)
        return subprocess.run(check, env=environment, capture_output=True).returncode == 0
