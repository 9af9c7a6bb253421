runs:
  description: One row for each retained run of each dataset.
  columns:
    status: {type: VARCHAR, description: "current (its results are the ones published), superseded or rolled_back."}
    is_simulated: {type: BOOLEAN, description: Whether the ratings are simulated.}
    is_full: {type: BOOLEAN, description: Whether this was a run with --full.}
    started_at: {type: TIMESTAMP, description: "When the run began, in UTC."}
    finished_at: {type: TIMESTAMP, description: "When its results were complete, in UTC."}
    n_ratings: {type: BIGINT, description: Ratings kept.}
    n_users: {type: BIGINT, description: Users with a rating.}
    n_items: {type: BIGINT, description: Items with a rating.}
    n_rejected: {type: BIGINT, description: Input rows left out; marts.rejected_ratings says why.}
    seed: {type: BIGINT, description: Seed of every random choice.}
    input_hash: {type: VARCHAR, description: Digest of the input files.}
    settings_hash: {type: VARCHAR, description: Digest of the settings that affect results.}
    code_hash: {type: VARCHAR, description: "Digest of Starwise's Python, SQL and Stan."}
    starwise_version: {type: VARCHAR, description: The release that made the run.}
    settings: {type: JSON, description: "The settings that affect results, defaults included."}
    timings: {type: JSON, description: Wall-clock seconds of each stage.}
    diagnostics: {type: JSON, description: "Each stage's summary, with the row counts under counts and previous_counts, and the final fit's convergence under ranking."}
    mlflow_run_id: {type: VARCHAR, description: The parent run in MLflow.}
    mlflow_experiment_id: {type: VARCHAR, description: The dataset's experiment in MLflow.}
    prefect_flow_run_id: {type: VARCHAR, description: The flow run in Prefect.}

rank_history:
  description: >-
    One row for each item in each retained run that was not rolled back, with the test of whether
    the ratings that were new in that run moved it.
  columns:
    finished_at: {type: TIMESTAMP, description: "When the run's results were complete, in UTC."}
    item_id: {type: VARCHAR, description: The item.}
    title: {type: VARCHAR, description: The item's title at the time.}
    n_ratings: {type: BIGINT, description: Ratings of the item at the time.}
    expected_rating: {type: DOUBLE, description: Expected rating over the population of users.}
    rank: {type: INTEGER, description: The item's rank in that run; 1 is best.}
    rank_low: {type: INTEGER, description: Best rank in the 90% interval.}
    rank_high: {type: INTEGER, description: Worst rank in the 90% interval.}

not_applicable:
  description: One row for each analysis that the data could not support.
  columns:
    analysis: {type: VARCHAR, description: What was left out.}
    reason: {type: VARCHAR, description: Why.}
