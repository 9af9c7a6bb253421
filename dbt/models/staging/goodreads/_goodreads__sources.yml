sources:
  - name: goodreads
    schema: raw
    description: The Goodreads Book Graph, whole or by genre.
    tables:
      - name: ratings
        identifier: goodreads_ratings
        description: The interactions, from JSON lines or CSV.
      - name: books
        identifier: goodreads_books
        description: One row for each edition.
      - name: authors
        identifier: goodreads_authors
        description: Authors' names; empty without their file.
      - name: id_map
        identifier: goodreads_id_map
        description: The CSV release's book indexes and their ids; empty for the JSON release.
