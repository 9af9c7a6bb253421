// Adds user and item factors. priors.py states each structure.
functions {
  #include functions/levels.stan
  #include functions/cutpoints.stan
  #include functions/styles.stan
  #include functions/populations.stan
}
data {
  #include blocks/ratings.stan
  #include blocks/cutpoint_data.stan
  #include blocks/effect_data.stan
  #include blocks/style_data.stan
  int<lower=1> F;
  int<lower=0> n_user_features, n_item_features;
  matrix[n_users, n_user_features] user_features;
  matrix[n_items, n_item_features] item_features;
  vector[n_item_features] new_item_features;
  real<lower=0> feature_sd, user_factor_scale, item_factor_scale, shrinkage_shape, shrinkage_rate;
}
parameters {
  #include blocks/style_parameters.stan
  vector[n_item_features] effect_weights;
  cholesky_factor_cov[F] user_factor_cholesky, item_factor_cholesky;
  matrix[n_users, F] user_factors_raw;
  matrix[n_items, F] item_factors_raw;
  matrix[n_user_features, K] style_weights_raw;
  matrix[n_user_features, F] user_weights_raw;
  matrix[n_item_features, F] item_weights_raw;
  vector<lower=0>[n_user_features] style_shrinkage, user_shrinkage;
  vector<lower=0>[n_item_features] item_shrinkage;
}
transformed parameters {
  #include blocks/style_transforms.stan
  vector[n_items] item_effects = item_sd ^ (1 - item_centering) * item_raw
                                 + item_features * effect_weights;
  matrix[n_users, K] user_parameters = population_values(
      user_parameters_raw, user_features, style_weights_raw, style_shrinkage, user_cholesky);
  matrix[n_users, F] user_factors = population_values(
      user_factors_raw, user_features, user_weights_raw, user_shrinkage, user_factor_cholesky);
  matrix[n_items, F] item_factors = population_values(
      item_factors_raw, item_features, item_weights_raw, item_shrinkage, item_factor_cholesky);
}
model {
  vector[N] latent = item_effects[item] + user_parameters[user, 1]
                     + rows_dot_product(user_factors[user], item_factors[item]);
  #include blocks/style_model.stan
  matrix[F, F] identity = identity_matrix(F);
  user_factor_cholesky ~ inv_wishart_cholesky(F + extra_df, sqrt(user_factor_scale) * identity);
  item_factor_cholesky ~ inv_wishart_cholesky(F + extra_df, sqrt(item_factor_scale) * identity);
  effect_weights ~ normal(0, feature_sd);
  append_row(append_row(style_shrinkage, user_shrinkage), item_shrinkage)
      ~ gamma(shrinkage_shape, shrinkage_rate);
  target += -0.5 * (sum(square(user_factors_raw)) + sum(square(item_factors_raw))
                    + sum(square(style_weights_raw)) + sum(square(user_weights_raw))
                    + sum(square(item_weights_raw)));
}
generated quantities {
  real new_item_effect = dot_product(new_item_features, effect_weights);
  matrix[K, K] user_covariance = tcrossprod(user_cholesky);
  if (n_user_features > 0) {
    user_covariance
        += crossprod(feature_weights(style_weights_raw, style_shrinkage, user_cholesky));
  }
}
