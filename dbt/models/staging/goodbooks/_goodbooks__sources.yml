sources:
  - name: goodbooks
    schema: raw
    description: Goodbooks-10k, and its older release on Kaggle.
    tables:
      - name: ratings
        identifier: goodbooks_ratings
        description: ratings.csv, in row order.
      - name: books
        identifier: goodbooks_books
        description: books.csv, with both releases' ids under the same column names.
      - name: tags
        identifier: goodbooks_tags
        description: tags.csv; empty without that file.
      - name: book_tags
        identifier: goodbooks_book_tags
        description: book_tags.csv; empty without that file.
