"""Table input: encodings, delimited text, archives and the DuckDB loader.

Exception messages are stored in run records, so they name files, columns and line numbers only.
Row content goes into exception notes.
"""
