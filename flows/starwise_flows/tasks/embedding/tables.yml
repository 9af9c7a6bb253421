item_embeddings:
  description: The published embedding. One row for each item that its recipe can embed.
  columns:
    item_id: &item_id {type: VARCHAR, description: "The item, as in marts.items."}
    method:
      type: VARCHAR
      description: "The recipe: genome, tags (user tags and genres), shelves or factorisation."
    vector:
      type: FLOAT[]
      description: Standardised values, named in results.embedding_dimensions.

embedding_dimensions:
  description: One row for each dimension of results.item_embeddings.
  columns: &dimension_columns
    dimension: {type: INTEGER, description: "Position in the vector, from 1."}
    name:
      type: VARCHAR
      description: The strongest tags, or the extreme well-known items where there are no tags.
    top_titles:
      type: VARCHAR[]
      description: The five items with the highest values, leaving out adult ones.

item_content:
  description: >-
    The content dimensions of the default recommender. One row for each item with tags, genres, a
    creator or a year.
  columns:
    item_id: *item_id
    vector:
      type: FLOAT[]
      description: Standardised values, named in results.content_dimensions.

content_dimensions:
  description: One row for each dimension of results.item_content.
  columns: *dimension_columns

published_prior:
  description: The published prior over user coefficients. One row for each of its dimensions.
  columns:
    dimension: {type: INTEGER, description: "Position in the prior, from 1."}
    name: {type: VARCHAR, description: The dimension's name.}
    mean:
      type: DOUBLE
      description: >-
        Inverse-variance mean of users' coefficients, in standard deviations of a user's ratings.
    sd: {type: DOUBLE, description: "Their spread, estimation noise included."}
    n_users: {type: INTEGER, description: Users with more ratings than dimensions.}
    is_reduced:
      type: BOOLEAN
      description: >-
        True when too few users had enough ratings for results.item_embeddings, so the prior has
        fewer dimensions, rotated and named separately.

published_prior_correlations:
  description: One row for each pair of dimensions of results.published_prior.
  columns:
    dimension: {type: INTEGER, description: The earlier dimension.}
    other_dimension: {type: INTEGER, description: The later dimension.}
    name: {type: VARCHAR, description: The earlier dimension's name.}
    other_name: {type: VARCHAR, description: The later dimension's name.}
    correlation:
      type: DOUBLE
      description: As published; its two kinds of weight can take it past 1.

published_prior_picks:
  description: The 20 items that the published prior's mean scores highest, leaving out adult ones.
  columns:
    position: {type: INTEGER, description: "Position in the list, from 1."}
    item_id: *item_id
    title: {type: VARCHAR, description: The item's title.}
    score:
      type: DOUBLE
      description: Predicted standard deviations above a user's mean rating.

factorisation_trials:
  description: The random search of a full run. One row for each trial.
  columns:
    trial:
      type: INTEGER
      description: 1 is the configured settings, 2 the published ones, and the rest are random.
    factors: {type: INTEGER, description: Factors for each user and item.}
    epochs: {type: INTEGER, description: Passes over the ratings.}
    learning_rate: {type: DOUBLE, description: Step size.}
    user_bias_penalty: {type: DOUBLE, description: Penalty on a user's squared bias.}
    item_bias_penalty: {type: DOUBLE, description: Penalty on an item's squared bias.}
    user_factor_penalty: {type: DOUBLE, description: Penalty on a user's squared factors.}
    item_factor_penalty: {type: DOUBLE, description: Penalty on an item's squared factors.}
    rmse: {type: DOUBLE, description: Error on a held-out tenth; NULL if the fit diverged.}
    is_chosen: {type: BOOLEAN, description: The trial whose settings later runs reuse.}
