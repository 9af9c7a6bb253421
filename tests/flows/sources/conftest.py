import pytest

from starwise_flows.context import RunContext
from starwise_flows.sources.raw import load_raw
from starwise_flows.tasks.marts.dbt import build_marts


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """A function that loads a source into the `raw` schema of a new build."""

    def load_source(source, seed=0):
        build = RunContext(source.dataset, "test", tmp_path_factory.mktemp("build"), seed=seed)
        load_raw(build, source)
        return build

    return load_source


@pytest.fixture(scope="session")
def marts(load):
    """A function that builds a source's marts with dbt and returns a connection."""
    connections = []

    def connect_marts(source):
        build = load(source)
        build_marts(build)
        connections.append(build.connect())
        return connections[-1]

    yield connect_marts
    for connection in connections:
        connection.close()


@pytest.fixture(scope="session")
def write_files(tmp_path_factory):
    """A function that writes `{name: text}` into a new directory and returns it."""

    def write_files(files, encoding="utf-8"):
        directory = tmp_path_factory.mktemp("files")
        for name, text in files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_bytes(text.encode(encoding))
        return directory

    return write_files
