# A failed test stops the run. Its description is the error message, so it holds no row content.
data_tests:
  - name: assert_row_counts_reconcile
    description: the kept and the rejected rows do not add up to the input; look for duplicate ids in the catalog.
  - name: assert_invalid_rows_within_limit
    description: too many rows were rejected to trust the rest; check the columns and the scale, and declare any value that means unrated.
  - name: assert_ratings_not_empty
    description: no row holds a usable rating; check the columns and the scale.
  - name: assert_rated_items_in_catalog
    description: too many rated items are missing from the catalog; it is truncated, or it spells ids differently (007 is not 7).
