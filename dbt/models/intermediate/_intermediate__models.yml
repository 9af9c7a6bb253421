models:
  - name: int_ratings
    description: >
      One row for each parsed rating row of the source being built. Its staging model has
      row_number, user_id, item_id, rating and rated_at, and optionally rating_text, is_planned,
      problem and detail. Ids keep the source's type until the marts, because integers join faster
      than text.
  - name: int_validated_ratings
    description: One row for each parsed rating row, with its level or its rejection reason.
  - name: int_superseded_ratings
    description: The valid rows whose user rated the same item again later.
  - name: int_seen
    description: The (user, item) pairs that are marked as seen, including duplicates.
  - name: int_users
    description: One row for each user, with a dense index and seeded hashes.
  - name: int_items
    description: >
      One row for each item, with a dense index and seeded hashes. The source's staging model has
      item_id, title, year and genres, and optionally any other column of marts.items.

unit_tests:
  - name: test_invalid_rows_get_rejection_reasons
    model: int_validated_ratings
    given:
      - input: source('raw', 'dataset')
        format: sql
        rows: select [1, 1.5, 2]::double[] as scale, 0::double as unrated
      - input: ref('int_ratings')
        rows:
          - {row_number: 1, user_id: 1, item_id: 1, rating: 1.5}
          - {row_number: 2, user_id: 1, item_id: 2, rating: 1.25}
          - {row_number: 3, user_id: 1, item_id: 3, rating: 0}
          - {row_number: 4, user_id: 1, item_id: 4, rating: 0, is_planned: true}
          - {row_number: 5, user_id: 1, item_id: 5}
          - {row_number: 6, item_id: 6, rating: 7}
          - {row_number: 7, user_id: 1, rating: 7}
    expect:
      rows:
        - {row_number: 1, level: 1, reason: null}
        - {row_number: 2, level: null, reason: rating is not on the scale}
        - {row_number: 3, level: null, reason: unrated}
        - {row_number: 4, level: null, reason: not seen yet}
        - {row_number: 5, level: null, reason: missing rating}
        - {row_number: 6, level: null, reason: missing user}
        - {row_number: 7, level: null, reason: missing item}

  - name: test_latest_valid_rating_is_kept
    model: int_superseded_ratings
    given:
      - input: ref('int_validated_ratings')
        rows:
          - {row_number: 1, user_id: 1, item_id: 1, rated_at: "2024-02-01"}
          - {row_number: 2, user_id: 1, item_id: 1, rated_at: "2024-01-01"}
          - {row_number: 3, user_id: 2, item_id: 1}
          - {row_number: 4, user_id: 2, item_id: 1}
          - {row_number: 5, user_id: 2, item_id: 1, reason: unrated}
    expect:
      rows:
        - {row_number: 2}
        - {row_number: 3}
