recommendations:
  description: >-
    Each user's top-N list from the served scorer, one row per user and position. It excludes seen
    items, box sets, adult titles and volumes after an unread one, and has one item per series.
  columns:
    user_id: {type: VARCHAR, description: "The user, as in marts.ratings."}
    position: {type: INTEGER, description: "The position in the list, from 1."}
    item_id: {type: VARCHAR, description: "The item, as in marts.items."}
    score:
      type: DOUBLE
      description: >-
        The served scorer's score, which orders the list. For the default scorer, the log rate of
        an interaction that is liked.
    chance:
      type: DOUBLE
      description: The probability that the user interacts with the item and likes it.
    p_like:
      type: DOUBLE
      description: The probability of a rating of at least marts.datasets.liked_from, if rated.
    expected_rating: {type: DOUBLE, description: The mean of the predictive rating distribution.}
    reason: {type: VARCHAR, description: "One sentence on the largest contributions to the score."}

evaluation:
  description: >-
    Scorers evaluated on held-out ratings, one row per split, method, history length and metric.
    The candidates are the whole catalog minus the revealed items, with no series or genre filter.
  columns:
    split:
      type: VARCHAR
      description: "user: whole users held out. time: later ratings held out (full runs only)."
    method:
      type: VARCHAR
      description: >-
        The scorer: starwise (the default), popularity, crowd (the ordinal model's non-personalized
        order) or, in full runs or when served, the published elastic_ridge and generalised_ridge.
    history_length:
      type: INTEGER
      description: The maximum number of revealed ratings. Null for all ratings before the test.
    metric:
      type: VARCHAR
      description: >-
        pair_accuracy, pair_accuracy_gain (paired, over crowd), log_score, ndcg_at_10, recall_at_10,
        coverage (the fraction of the catalog in any list) or overlap (between two users' lists).
    value: {type: DOUBLE, description: "The mean over held-out users, or the coverage."}
    low: {type: DOUBLE, description: The lower bound of the 95% confidence interval.}
    high: {type: DOUBLE, description: The upper bound of the 95% confidence interval.}
    standard_error: {type: DOUBLE, description: "The standard error of value, over held-out users."}
    n_people: {type: INTEGER, description: The number of held-out users who define the metric.}
