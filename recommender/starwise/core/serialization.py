"""The versioned serializer for dataclasses.

Every field of a serialized dataclass declares its key with `stored`, so renaming a field never
changes a file. NumPy is imported on use, because `starwise status` reads only JSON.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import Field, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin
from zipfile import BadZipFile

from starwise.core.errors import InputError
from starwise.core.home import write_atomically

VERSION_KEY = "format_version"
_KEY = "storage_key"


class UnreadableFileError(InputError):
    """A stored file is missing, damaged or of another kind."""


class FormatVersionError(InputError):
    """A stored file has a newer format version than this release reads."""


def stored(key: str, **field_options: Any) -> Any:
    """Declare a dataclass field that is serialized under `key`.

    Args:
        key: The field's name on disk. Changing it needs a migration.
        field_options: Passed to `dataclasses.field`. A field with a default may be absent on disk.
    """
    return field(metadata={_KEY: key}, **field_options)


def check_format_version(version: int, supported_version: int, path: Path) -> None:
    """Raise `FormatVersionError` if `version`, read from `path`, exceeds `supported_version`."""
    if version > supported_version:
        raise FormatVersionError(
            f"{path} has format version {version}, and this release reads up to "
            f"{supported_version}: upgrade Starwise."
        )


def to_mapping(record: Any) -> dict[str, Any]:
    """Return the fields of the dataclass `record` by storage key, nested dataclasses included."""
    values = {_get_key(entry): getattr(record, entry.name) for entry in fields(record)}
    return {
        key: to_mapping(value) if is_dataclass(value) else value for key, value in values.items()
    }


def from_mapping[Record](record_type: type[Record], mapping: Mapping[str, Any]) -> Record:
    """Build a `record_type` from the output of `to_mapping`. Unknown keys are ignored.

    Raises:
        TypeError: `mapping` lacks the key of a field that has no default.
    """
    return record_type(
        **{
            entry.name: _decode_value(entry.type, mapping[_get_key(entry)])
            for entry in fields(record_type)  # type: ignore[arg-type]
            if _get_key(entry) in mapping
        }
    )


def write_json(record: Any, path: Path, version: int) -> None:
    """Write the dataclass `record` and its format `version` to `path`, atomically."""
    write_atomically(path, json.dumps({VERSION_KEY: version, **to_mapping(record)}))


def read_json[Record](record_type: type[Record], path: Path, version: int) -> Record:
    """Read a file of `write_json`. A file that names no version has version 1.

    Raises:
        UnreadableFileError: `path` is missing or does not hold a `record_type`.
        FormatVersionError: The file's version exceeds `version`.
    """
    with translate_read_errors(path):
        return from_mapping(record_type, _read_json_mapping(path, version))


def write_npz(record: Any, path: Path, version: int) -> None:
    """Write a flat dataclass of arrays, scalars and tuples as one NumPy archive, without pickle."""
    import numpy as np

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **{VERSION_KEY: version} | to_mapping(record))


def read_npz[Record](record_type: type[Record], path: Path, version: int) -> Record:
    """Read a file of `write_npz`. It raises the same errors as `read_json`."""
    import numpy as np

    with translate_read_errors(path), np.load(path) as archive:
        arrays = dict(archive)
        check_format_version(int(arrays.get(VERSION_KEY, 1)), version, path)
        values = {key: array if array.ndim else array.item() for key, array in arrays.items()}
        return from_mapping(record_type, values)


def write_directory(record: Any, index_path: Path, version: int) -> None:
    """Write a nested dataclass as the JSON file `index_path`, with an `.npy` beside it per array.

    An array's file is named by its dotted storage keys, such as `model.cutpoints.npy`.
    """
    import numpy as np

    def extract_arrays(mapping: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in mapping.items():
            if isinstance(value, np.ndarray):
                np.save(index_path.with_name(f"{prefix}{key}.npy"), np.ascontiguousarray(value))
            elif isinstance(value, dict):
                yield key, dict(extract_arrays(value, f"{prefix}{key}."))
            else:
                yield key, value

    index_path.parent.mkdir(parents=True, exist_ok=True)
    index = dict(extract_arrays(to_mapping(record), ""))
    write_atomically(index_path, json.dumps({VERSION_KEY: version, **index}))


def read_directory[Record](record_type: type[Record], index_path: Path, version: int) -> Record:
    """Read the files of `write_directory`, with memory-mapped arrays. Errors are `read_json`'s."""
    import numpy as np

    with translate_read_errors(index_path):
        mapping = _read_json_mapping(index_path, version)
        for path in index_path.parent.glob("*.npy"):
            *parent_keys, key = path.stem.split(".")
            parent = mapping
            for parent_key in parent_keys:
                parent = parent.setdefault(parent_key, {})
            parent[key] = np.asarray(np.load(path, mmap_mode="r"))
        return from_mapping(record_type, mapping)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Raise `UnreadableFileError` for any error that a missing or damaged `path` causes."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise UnreadableFileError(
            f"{path} is missing or damaged ({error}): restore it, or run its dataset with --force."
        ) from error


def _read_json_mapping(path: Path, supported_version: int) -> dict[str, Any]:
    mapping = dict(json.loads(path.read_bytes()))
    check_format_version(mapping.get(VERSION_KEY, 1), supported_version, path)
    return mapping


def _get_key(entry: Field[Any]) -> str:
    if _KEY not in entry.metadata:
        raise NotImplementedError(f"The field {entry.name} needs a storage key: use stored().")
    return str(entry.metadata[_KEY])


def _decode_value(annotation: Any, value: Any) -> Any:
    if isinstance(value, Mapping):
        for candidate in (annotation, *get_args(annotation)):
            if isinstance(candidate, type) and is_dataclass(candidate):
                return from_mapping(candidate, value)
    if get_origin(annotation) is tuple:
        return tuple(value.tolist() if hasattr(value, "tolist") else value)
    return value
