seeds:
  - name: shelf_genres
    description: One row for each Goodreads shelf that names a genre.
    config:
      column_types: {shelf: varchar, genre: varchar}
    columns:
      - name: shelf
        description: The shelf's name.
        data_tests:
          - unique: {config: {tags: ci}}
      - name: genre
        description: The genre, as it appears in marts.items.genres.
        data_tests:
          - not_null: {config: {tags: ci}}
