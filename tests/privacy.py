"""Searching files for a text in every representation that Starwise stores."""

import zipfile

import duckdb


def find_files_containing(text, directory):
    return [path for path in directory.rglob("*") if path.is_file() and contains_text(path, text)]


def contains_text(path, text):
    """Search the raw bytes, which include deleted rows, and the content of compressed formats."""
    content = path.read_bytes()
    if path.suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            content += b"".join(map(archive.read, archive.namelist()))
    elif path.suffix == ".parquet":
        content += str(duckdb.read_parquet(str(path)).fetchall()).encode()
    elif path.suffix == ".duckdb":
        with duckdb.connect(path, read_only=True) as connection:
            names = connection.sql("select schema_name, table_name from duckdb_tables()").fetchall()
            content += str([connection.table(".".join(name)).fetchall() for name in names]).encode()
    # NumPy's string arrays are UTF-32.
    return any(text.encode(encoding) in content for encoding in ("utf-8", "utf-32-le"))
