"""Installing conda-forge's CmdStan with its compiler and make. Runs in a child process."""

import asyncio
from pathlib import Path

import rattler

from starwise.ordinal.stan.child_process import report_progress


class _ProgressReporter(rattler.InstallerReporter):
    """Advances by each package's fraction of the download, to 100 in all."""

    def __init__(self, sizes: dict[str, int]) -> None:
        self.sizes, self.completed_size, self.reported_percent = sizes, 0, 0
        self.names: dict[int, str] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        self.names[operation] = package_name
        return operation

    def on_transaction_operation_complete(self, operation: int) -> None:
        self.completed_size += self.sizes.get(self.names.get(operation, ""), 0)
        percent = 100 * self.completed_size // sum(self.sizes.values())
        report_progress(percent - self.reported_percent)
        self.reported_percent = percent


def install(channel: str, version: str, prefix: str, downloads: str) -> None:
    """Install CmdStan `version` from `channel` into `prefix`, caching packages in `downloads`."""
    asyncio.run(_install(channel, version, Path(prefix), Path(downloads)))


async def _install(channel: str, version: str, prefix: Path, downloads: Path) -> None:
    records = await rattler.solve(
        [channel],
        [f"cmdstan {version}.*"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    sizes = {record.name.normalized: record.size or 1 for record in records}
    await rattler.install(
        records,
        prefix,
        cache_dir=downloads / "packages",
        execute_link_scripts=False,
        show_progress=False,
        reporter=_ProgressReporter(sizes),  # type: ignore[abstract]  # its empty hooks are optional
    )
