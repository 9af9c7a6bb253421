"""Finding CmdStan, and installing it on first use."""

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from starwise.core import progress
from starwise.core.errors import StarwiseError
from starwise.core.home import get_cache_directory
from starwise.ordinal.stan.child_process import (
    ChildCallError,
    call_in_child,
    create_scratch_directory,
)

VERSION = "2.39"
_CMDSTAN_HINT = "set CMDSTAN to a built CmdStan 2.37 or later"


@dataclass(frozen=True)
class Toolchain:
    cmdstan: Path

    @property
    def make(self) -> str | None:
        """Conda keeps make and the compiler beside CmdStan; otherwise they are the system's."""
        bundled_make = shutil.which("make", path=self.cmdstan.parent)
        return bundled_make or shutil.which(os.environ.get("MAKE", "make"))

    @property
    def compiler(self) -> str | None:
        for pattern in ("*-conda-*-g++", "*-apple-*-clang++"):
            for path in self.cmdstan.parent.glob(pattern):
                return str(path)
        return next(filter(None, map(shutil.which, [os.environ.get("CXX", "g++"), "c++"])), None)

    @property
    def environment(self) -> dict[str, str]:
        return {"CMDSTAN": str(self.cmdstan), "MAKE": self.make or "make"}

    def find_problem(self) -> str | None:
        """Return why this toolchain cannot compile, with a hint, or None if it can."""
        if not (self.cmdstan / "bin" / "stanc").is_file():
            return f"{self.cmdstan} holds no built CmdStan: {_CMDSTAN_HINT}, or unset it."
        if not (self.make and self.compiler):
            return "CmdStan needs make and a C++ compiler: install them, or unset CMDSTAN."
        return None


def get_stan_directory() -> Path:
    """Return the directory of CmdStan and the executables. GNU make rejects paths with spaces."""
    directory = get_cache_directory() / "stan"
    if not any(character.isspace() for character in str(directory)):
        return directory
    directory = Path("/var/tmp") / f"starwise-stan-{os.getuid()}"
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & 0o077:
        raise StarwiseError("Stan cannot compile here: set STARWISE_CACHE to a path with no space.")
    return directory


def find_toolchain() -> Toolchain | None:
    """Return the CmdStan that `CMDSTAN` names, or the cached one if it is completely installed."""
    if configured_path := os.environ.get("CMDSTAN"):
        return Toolchain(Path(configured_path).expanduser().resolve())
    cached = Toolchain(_get_prefix() / "bin" / "cmdstan")
    return cached if (_get_prefix() / "installed").exists() and not cached.find_problem() else None


def check_toolchain() -> tuple[bool, str]:
    """Return whether Stan is usable, and a message for `starwise doctor`. Installs nothing."""
    toolchain = find_toolchain()
    if toolchain is None:
        return True, f"CmdStan {VERSION} will be installed on first use (200 MB to download)."
    problem = toolchain.find_problem()
    return problem is None, problem or f"CmdStan is in {toolchain.cmdstan}."


def provision(channel: str = "conda-forge") -> Toolchain:
    """Return a working toolchain, and install one from `channel` if there is none.

    Raises:
        StarwiseError: The installation fails, or `CMDSTAN` names an unusable CmdStan.
    """
    if (toolchain := find_toolchain()) is None:
        get_stan_directory().mkdir(parents=True, exist_ok=True)
        with FileLock(get_stan_directory() / "install.lock"):
            toolchain = find_toolchain() or _install(channel)
    if problem := toolchain.find_problem():
        raise StarwiseError(problem)
    return toolchain


def _get_prefix() -> Path:
    return get_stan_directory() / f"cmdstan-{VERSION}"


def _install(channel: str) -> Toolchain:
    prefix, downloads = _get_prefix(), get_stan_directory() / "downloads"
    shutil.rmtree(prefix, ignore_errors=True)  # left by an interrupted attempt
    arguments = {"channel": channel, "version": VERSION, "prefix": prefix, "downloads": downloads}
    label = f"Installing CmdStan {VERSION} (first use only)"
    try:
        with create_scratch_directory() as scratch, progress.track_step(label, total=100) as bar:
            call_in_child(f"{__package__}.conda:install", arguments, scratch, advance=bar.advance)
    except ChildCallError as error:
        raise StarwiseError(
            f"CmdStan could not be installed from {channel} ({error}): "
            f"check the network and that 1.5 GB is free, or {_CMDSTAN_HINT}."
        ) from error
    cmdstan = prefix / "bin" / "cmdstan"
    for object_file in cmdstan.glob("src/cmdstan/main*.o"):
        object_file.touch()  # make compares timestamps, and would spend a minute rebuilding it
    (prefix / "installed").touch()
    shutil.rmtree(downloads, ignore_errors=True)
    return Toolchain(cmdstan)
