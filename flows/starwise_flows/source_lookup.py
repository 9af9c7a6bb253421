"""Resolving a dataset's name to its files. Imports are light: an unchanged run ends here."""

from collections.abc import Mapping
from pathlib import Path

from starwise.core.errors import InputError
from starwise_flows.dataset_config import DEMO_DATASETS, PUBLIC_DATASETS, CustomDatasetConfig
from starwise_flows.sources.custom import resolve_custom_source
from starwise_flows.sources.download import DEFAULT_RELEASES, download_release, get_archive_path
from starwise_flows.sources.public_releases import contains_release, is_zip, read_source
from starwise_flows.sources.source import Source


def locate_source(
    dataset: str, data_directory: Path | None, custom_datasets: Mapping[str, CustomDatasetConfig]
) -> Source:
    """Find and hash the files of `dataset`, downloading or simulating them if necessary.

    Args:
        dataset: A public, demo or custom dataset's name.
        data_directory: A directory or zip with public releases. None selects the download.
        custom_datasets: The `[datasets]` settings.

    Raises:
        InputError: `dataset` is unknown, or its files are missing or ambiguous.
    """
    if dataset in custom_datasets:
        return resolve_custom_source(dataset, custom_datasets[dataset])
    if dataset in DEMO_DATASETS:
        from starwise_flows.synthetic.demo import get_demo_source

        return get_demo_source(dataset)
    if dataset not in PUBLIC_DATASETS:
        names = ", ".join([*PUBLIC_DATASETS, *DEMO_DATASETS, *custom_datasets])
        raise InputError(
            f"There is no dataset '{dataset}'; choose from {names}, or use `starwise add`."
        )
    if data_directory is None:
        return read_source(dataset, dataset, download_release(DEFAULT_RELEASES[dataset]))
    root = _resolve_directory(data_directory)
    root = _find_named_path(dataset, root) or root
    location, *others = _find_releases(dataset, root) or [root]
    if others:
        names = " and ".join(path.name for path in (location, *others))
        raise InputError(f"{root} holds {dataset} in both {names}; give --data just one of them.")
    return read_source(dataset, dataset, location)


def find_missing_release(dataset: str, data_directory: Path | None) -> str | None:
    """Return the release that `locate_source` would have to download for `dataset`, if any."""
    release = DEFAULT_RELEASES.get(dataset) if data_directory is None else None
    return release if release and not get_archive_path(release).exists() else None


def list_public_datasets(data_directory: Path) -> list[str]:
    """Return the public datasets that have a release, or a path of their name, in the directory.

    Raises:
        InputError: There are none.
    """
    root = _resolve_directory(data_directory)
    datasets = [
        kind
        for kind in PUBLIC_DATASETS
        if _find_named_path(kind, root) or _find_releases(kind, root)
    ]
    if not datasets:
        raise InputError(
            f"{root} holds no dataset; it needs books/, movies/ or anime/, as directories or as "
            "the publishers' zips."
        )
    return datasets


def _resolve_directory(path: Path) -> Path:
    path = path.expanduser().resolve()
    if not (path.is_dir() or is_zip(path)):
        raise InputError(f"{path} is not a directory or a zip; check the path given to --data.")
    return path


def _find_named_path(kind: str, root: Path) -> Path | None:
    directory, archive = root / kind, root / f"{kind}.zip"
    return directory if directory.is_dir() else archive if archive.is_file() else None


def _find_releases(kind: str, root: Path) -> list[Path]:
    """Return `root` if it holds a release, or else its subdirectories that do, or else its zips."""
    if contains_release(root, kind):
        return [root]
    children = sorted(root.glob("*"))
    directories = [path for path in children if path.is_dir() and contains_release(path, kind)]
    return directories or [
        path for path in children if is_zip(path) and contains_release(path, kind)
    ]
