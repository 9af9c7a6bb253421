item_ranks:
  description: One row for each rated item, from a converged fit on all ratings.
  columns:
    <<: &rank_columns
      item_id: &item_id {type: VARCHAR, description: "The item, as in marts.items."}
      title: &title {type: VARCHAR, description: The item's title.}
      n_ratings: {type: BIGINT, description: Ratings of the item.}
      mean_rating: &mean_rating {type: DOUBLE, description: The plain mean of those ratings.}
      mean_rank: {type: INTEGER, description: Rank by the plain mean; ties share the best rank.}
      latent_mean:
        type: DOUBLE
        description: Posterior mean of intercept plus item effect, in rating units.
      latent_sd: {type: DOUBLE, description: Its posterior standard deviation.}
      spread: {type: DOUBLE, description: "Latent standard deviation of the item's ratings, in rating units."}
      expected_rating: {type: DOUBLE, description: The mean rating if every user rated the item.}
      rank: {type: INTEGER, description: Rank by expected rating; 1 is best.}
      rank_low: &rank_low {type: INTEGER, description: Best rank in the 90% interval.}
      rank_high: &rank_high {type: INTEGER, description: Worst rank in the 90% interval.}
      p_top_10: &p_top_10 {type: DOUBLE, description: Posterior probability of a rank of 1 to 10.}
    structure: {type: VARCHAR, description: The model behind these ranks.}

site_ranks:
  description: >-
    One row for each item with site-wide counts of ratings, ranked from those counts alone. They
    are not adjusted for user effects.
  columns: *rank_columns

divisive_items:
  description: One row for each rated item, ranked by the dispersion of its ratings.
  columns:
    item_id: *item_id
    title: *title
    n_ratings: {type: BIGINT, description: Ratings of the item in this fit.}
    mean_rating: *mean_rating
    relative_spread:
      type: DOUBLE
      description: Latent spread divided by the median item's, adjusted for response styles.
    rank: {type: INTEGER, description: Rank by relative spread; 1 is the most divisive.}
    rank_low: *rank_low
    rank_high: *rank_high
    p_top_10: *p_top_10

model_comparison:
  description: One row for each model and protocol.
  columns:
    model: &model {type: VARCHAR, description: An ordinal structure or a baseline model.}
    protocol: &protocol
      type: VARCHAR
      description: >-
        random-split; a full run adds time-split, user-split, top-100-split, published-held-out and
        published-in-sample.
    elpd:
      type: DOUBLE
      description: Sum over test ratings of the log of their probability averaged over draws.
    elpd_se: {type: DOUBLE, description: "Its standard error, clustered by user."}
    elpd_diff: {type: DOUBLE, description: ELPD minus that of the protocol's best model.}
    diff_se: {type: DOUBLE, description: "Paired standard error of that, clustered by user."}
    weight: {type: DOUBLE, description: Stacking weight; the softmax of ELPD where published.}
    n_train: {type: BIGINT, description: Ratings fitted.}
    n_test: {type: BIGINT, description: Ratings scored.}
    log_score: {type: DOUBLE, description: ELPD per test rating; higher is better.}
    rmse: {type: DOUBLE, description: "RMSE of the expected rating, for the ordinal structures."}
    max_r_hat:
      type: DOUBLE
      description: Largest R-hat. Comparison fits are short, and need not pass the diagnostics.
    divergences: &divergences
      type: BIGINT
      description: Stan's divergent transitions after warm-up; 0 for gibbs. Any fails the diagnostics.
    fit_seconds: {type: DOUBLE, description: "Wall time of the fit, shared with other work."}

calibration:
  description: One row for each structure, protocol and bin of predicted probability (width 0.1).
  columns:
    model: *model
    protocol: *protocol
    predicted: {type: DOUBLE, description: Mean predicted probability of a level.}
    observed: {type: DOUBLE, description: Fraction of those levels that were the held-out rating.}
    n: {type: BIGINT, description: Pairs of a held-out rating and a level.}

ranking_quality:
  description: One row for each ranking method, evaluated on held-out ratings.
  columns:
    ranking: {type: VARCHAR, description: "A structure, the plain mean or the damped mean."}
    pair_accuracy:
      type: DOUBLE
      description: >-
        Fraction of a user's pairs of different held-out ratings that the ranking orders correctly,
        averaged over users. Chance is 0.5.
    accuracy_se: {type: DOUBLE, description: Its standard error.}
    accuracy_diff: {type: DOUBLE, description: Pair accuracy minus that of the ranking used.}
    diff_se: {type: DOUBLE, description: Paired standard error of that.}
    n_users: {type: BIGINT, description: Users with such a pair.}
    is_used: {type: BOOLEAN, description: Whether results.item_ranks comes from this structure.}

diagnostics:
  description: One row for each global parameter of each fit after the comparison.
  columns:
    model: *model
    purpose: {type: VARCHAR, description: "What the fit is for: ranks, taste or divisiveness."}
    parameter: &parameter {type: VARCHAR, description: The parameter.}
    r_hat: {type: DOUBLE, description: Rank-normalized split R-hat; at most 1.01 passes.}
    ess_bulk: {type: DOUBLE, description: Bulk effective sample size; 400 or more passes.}
    ess_tail: {type: DOUBLE, description: Tail effective sample size; 400 or more passes.}
    item_r_hat: {type: DOUBLE, description: 99th percentile of the items' R-hat; at most 1.02 passes.}
    divergences: *divergences
    converged: {type: BOOLEAN, description: Whether the whole fit passed.}
    is_used:
      type: BOOLEAN
      description: >-
        Whether results come from the fit. Ranks need convergence; the fit for taste is evaluated in
        results.evaluation instead.

engine_agreement:
  description: One row for each parameter of the hierarchical model, fitted to a sample by both engines.
  columns:
    parameter: *parameter
    gibbs_mean: {type: DOUBLE, description: Posterior mean under the gibbs engine.}
    stan_mean: {type: DOUBLE, description: Posterior mean under the stan engine.}
    posterior_sd: {type: DOUBLE, description: Posterior standard deviation under Stan.}
    gap: {type: DOUBLE, description: "Distance between the means, in posterior sds."}
    gap_se: {type: DOUBLE, description: Monte Carlo error of the gap.}
    agrees: {type: BOOLEAN, description: "Whether the gap is within 0.15, or four such errors."}
    divergences: *divergences
    n_ratings: {type: BIGINT, description: Ratings in the sample.}

rank_moves:
  description: One row for each item that the previous run ranked and that has new ratings.
  columns:
    item_id: *item_id
    n_new_ratings: {type: BIGINT, description: Ratings added or changed since the previous run.}
    predicted_rating: {type: DOUBLE, description: The mean that the previous run expected of them.}
    observed_rating: {type: DOUBLE, description: Their observed mean.}
    z_score: {type: DOUBLE, description: Test statistic; positive if they exceed the prediction.}
    p_value: {type: DOUBLE, description: Two-sided p-value of the z-score under no drift.}
    q_value: {type: DOUBLE, description: The p-value adjusted for the false discovery rate.}
    is_real_move: {type: BOOLEAN, description: Whether the q-value is at most 0.05.}
