# A column that several marts share is defined once, where it first appears.
#
# A failed test stops the run, with its description as the error message. Tests tagged `ci` hold for
# any input if the SQL is correct, so only the test suite runs them.
models:
  - name: datasets
    description: One row for each dataset.
    columns:
      - &dataset
        name: dataset
        data_type: varchar
        constraints: [{type: not_null}]
        description: The dataset's name.
      - name: source
        data_type: varchar
        description: "Its source: goodbooks, goodreads, movielens, anime or own (a custom dataset)."
      - name: release
        data_type: varchar
        description: The publisher's release.
      - name: kind
        data_type: varchar
        description: "What its items are: books, movies, anime or other."
      - name: is_simulated
        data_type: boolean
        description: Whether the data were simulated.
      - name: scale
        data_type: double[]
        description: The rating value of each level, ascending.
      - name: liked_from
        data_type: double
        description: The lowest rating that counts as liking an item.
      - name: has_order
        data_type: boolean
        description: Whether the order in which ratings were given is known.
      - name: has_timestamps
        data_type: boolean
        description: Whether ratings have times.

  - name: ratings
    description: One row for each user and item, with the latest valid rating.
    data_tests:
      - unique_combination:
          name: unique_ratings_key
          description: a user has two ratings of one item.
          arguments: {columns: [user_index, item_index]}
      - relationships:
          name: ratings_reference_user_stats
          arguments: {column_name: user_id, to: ref('user_stats'), field: user_id}
          config: {tags: ci}
      - relationships:
          name: ratings_reference_items
          arguments: {column_name: item_id, to: ref('items'), field: item_id}
          config: {tags: ci}
    columns:
      - *dataset
      - &user_id
        name: user_id
        data_type: varchar
        description: The user's id in the source, as text.
      - &item_id
        name: item_id
        data_type: varchar
        description: The item's id in the source, as text.
      - name: rating
        data_type: double
        description: The rating, on the dataset's scale.
      - &user_index
        name: user_index
        data_type: integer
        constraints: [{type: not_null}]
        description: The user's index in the models' arrays, from 0. It can change between runs.
      - &item_index
        name: item_index
        data_type: integer
        constraints: [{type: not_null}]
        description: The item's index in the models' arrays, from 0. It can change between runs.
      - &level
        name: level
        data_type: tinyint
        constraints: [{type: not_null}]
        description: The rating's index on the scale, from 0.
      - &row_number
        name: row_number
        data_type: integer
        description: The position among the input's parsed rows, from 1, not counting headers, empty rows or malformed lines.
      - name: rated_at
        data_type: timestamp
        description: When it was given, in UTC; null if unknown.

  - name: seen
    description: One row for each user and item that was seen and not rated.
    data_tests:
      - unique_combination:
          name: unique_seen_key
          arguments: {columns: [user_index, item_index]}
          config: {tags: ci}
    columns:
      - *dataset
      - *user_id
      - *item_id
      - *user_index
      - *item_index

  - name: rejected_ratings
    description: One row for each input row that is not in marts.ratings.
    columns:
      - *dataset
      - *row_number
      - name: line
        data_type: bigint
        description: The line in the file, for a malformed line, which has no row number.
      - *user_id
      - *item_id
      - name: rating
        data_type: varchar
        description: The rating as it was in the input.
      - name: reason
        data_type: varchar
        description: The rejection reason. Rows marked unrated feed marts.seen.
      - name: detail
        data_type: varchar
        description: The text that could not be parsed.

  - name: items
    description: One row for each item in the catalog or in the ratings.
    data_tests:
      - unique_combination:
          name: unique_items_key
          description: the catalog lists an item twice; remove one of the rows.
          arguments: {columns: [item_id], detail_column: title}
    columns:
      - *dataset
      - *item_id
      - *item_index
      - name: title
        data_type: varchar
        description: Its title, or its id if the catalog lacks it.
      - name: other_titles
        data_type: varchar[]
        description: Original, translated and alternative titles.
      - name: creator
        data_type: varchar
        description: Its authors or studios, separated by commas.
      - name: year
        data_type: integer
        description: The year it first appeared; negative before the common era.
      - name: genres
        data_type: varchar[]
        description: Its genres. A book's come from its shelves.
      - name: series
        data_type: varchar
        description: The series it belongs to. For movies and anime this is inferred from titles.
      - name: series_position
        data_type: double
        description: Its position in the series. 1 is an entry point, and a fraction is a side story. Null for a box set.
      - name: is_box_set
        data_type: boolean
        description: Whether it bundles several volumes.
      - name: is_adult
        data_type: boolean
        description: Whether it is adult anime, or a book often shelved as erotica.
      - name: goodreads_ids
        data_type: bigint[]
        description: The Goodreads ids of its editions.
      - name: isbn
        data_type: varchar
        description: Its ISBN, with leading zeros restored.
      - name: imdb_id
        data_type: integer
        description: Its IMDb id, without the tt.
      - name: tmdb_id
        data_type: integer
        description: Its TMDB id.
      - name: mal_id
        data_type: integer
        description: Its MyAnimeList id.
      - name: site_ratings_count
        data_type: bigint
        description: How many ratings it has on the whole site, where the publisher says.

  - name: item_stats
    description: One row for each item, summarizing all its ratings.
    data_tests:
      - unique:
          name: unique_item_stats_key
          arguments: {column_name: item_id}
          config: {tags: ci}
      - equal_row_count:
          name: item_stats_count_every_rating
          description: marts.item_stats does not count every rating once.
          arguments: {to: ref('ratings'), expression: sum(n_ratings)}
    columns:
      - *dataset
      - *item_id
      - *item_index
      - &n_ratings
        name: n_ratings
        data_type: bigint
        description: How many ratings were kept.
      - &mean_rating
        name: mean_rating
        data_type: double
        description: Their mean; null without ratings.
      - &sd_rating
        name: sd_rating
        data_type: double
        description: Their sample standard deviation; null below two ratings.
      - &liked_share
        name: liked_share
        data_type: double
        description: The fraction of them at or above the dataset's liked_from.
      - &n_seen
        name: n_seen
        data_type: bigint
        description: How many rows of marts.seen it has.
      - name: is_top_100
        data_type: boolean
        description: Whether it is among the 100 most rated items, by the site's count where known.

  - name: user_stats
    description: One row for each user, summarizing all their ratings.
    data_tests:
      - unique:
          name: unique_user_stats_key
          arguments: {column_name: user_id}
          config: {tags: ci}
      - equal_row_count:
          name: user_stats_count_every_rating
          description: marts.user_stats does not count every rating once.
          arguments: {to: ref('ratings'), expression: sum(n_ratings)}
    columns:
      - *dataset
      - *user_id
      - *user_index
      - *n_ratings
      - *mean_rating
      - *sd_rating
      - *liked_share
      - *n_seen
      - name: lottery
        data_type: double
        description: The key for sampling users, uniform on [0, 1) and determined by the seed and the id.

  - name: histograms
    description: One row for each rated item and level.
    data_tests:
      - unique_combination:
          name: unique_histograms_key
          arguments: {columns: [item_index, level]}
          config: {tags: ci}
      - equal_row_count:
          name: histograms_count_every_rating
          description: marts.histograms does not count every rating once.
          arguments: {to: ref('ratings'), expression: sum(n)}
    columns:
      - *dataset
      - *item_id
      - *item_index
      - *level
      - &level_rating
        name: rating
        data_type: double
        description: The rating value of the level.
      - name: n
        data_type: bigint
        description: How many of the item's ratings are at this level.

  - name: site_histograms
    description: One row for each item and level, where the publisher gives site-wide counts.
    columns:
      - *dataset
      - *item_id
      - *item_index
      - *level
      - *level_rating
      - name: n
        data_type: bigint
        description: How many ratings the whole site has at this level.

  - name: splits
    description: One row for each rating, with its assignment to train or test under each protocol.
    data_tests:
      - unique:
          name: unique_splits_key
          arguments: {column_name: row_number}
          config: {tags: ci}
      - equal_row_count:
          name: splits_count_every_rating
          description: marts.splits does not count every rating once.
          arguments: {to: ref('ratings')}
    columns:
      - *dataset
      - *row_number
      - *user_index
      - *item_index
      - name: random_split
        data_type: varchar
        description: Test for a tenth of ratings, by a hash of the seed, the user and the item.
      - name: time_split
        data_type: varchar
        description: Test for the latest tenth of ratings; null if the order is unknown.
      - name: user_split
        data_type: varchar
        description: Test for all ratings of a tenth of users, by a hash of the seed and the user.
      - name: top_100_split
        data_type: varchar
        description: For the 100 most rated items, train for the first fifth of ratings and test for the next 100; null for the rest.

  - name: item_tags
    description: One row for each item, kind and tag.
    columns:
      - *dataset
      - *item_id
      - *item_index
      - name: kind
        data_type: varchar
        description: "Where the tag comes from: genome, shelf, user_tag or genre."
        data_tests:
          - accepted_values:
              name: item_tags_have_known_kinds
              arguments: {values: [genome, shelf, user_tag, genre]}
              config: {tags: ci}
      - name: tag
        data_type: varchar
        description: The tag's name.
      - name: value
        data_type: double
        description: Relevance from 0 to 1 for the genome, 1 for a genre, and otherwise a count or weight.
        data_tests:
          - accepted_range:
              name: genome_relevance_in_range
              description: a genome score is outside 0 to 1; download the release again.
              arguments: {min_value: 0, max_value: 1}
              config: {where: kind = 'genome'}

  - name: shelf_counts
    description: One row for each book and shelf.
    columns:
      - *dataset
      - *item_id
      - *item_index
      - &shelf
        name: tag
        data_type: varchar
        description: The shelf's name.
      - name: count
        data_type: bigint
        description: How many readers put the book on this shelf.
      - name: item_total
        data_type: bigint
        description: The sum of the book's counts.
      - name: share
        data_type: double
        description: The count divided by item_total.
      - name: position
        data_type: integer
        description: 1 for the book's most used shelf, and so on.

  - name: shelves
    description: One row for each shelf.
    data_tests:
      - unique:
          name: unique_shelves_key
          arguments: {column_name: tag}
          config: {tags: ci}
    columns:
      - *dataset
      - *shelf
      - name: n_items
        data_type: bigint
        description: How many books are on it.
      - name: total
        data_type: bigint
        description: The sum of its counts.
      - name: shelf_rank
        data_type: integer
        description: 1 for the shelf with the highest total, and so on.

unit_tests:
  - name: test_shelf_shares_are_per_book
    model: shelf_counts
    given:
      - input: ref('item_tags')
        rows:
          - {item_index: 0, kind: shelf, tag: fantasy, value: 30}
          - {item_index: 0, kind: shelf, tag: dragons, value: 10}
          - {item_index: 0, kind: genre, tag: Fantasy, value: 1}
          - {item_index: 1, kind: shelf, tag: fantasy, value: 5}
    expect:
      rows:
        - {item_index: 0, tag: fantasy, share: 0.75, position: 1}
        - {item_index: 0, tag: dragons, share: 0.25, position: 2}
        - {item_index: 1, tag: fantasy, share: 1, position: 1}
