// Adds spreads and per-user cutpoints. priors.py states each structure.
functions {
  #include functions/levels.stan
  #include functions/cutpoints.stan
  #include functions/styles.stan
}
data {
  #include blocks/ratings.stan
  #include blocks/cutpoint_data.stan
  #include blocks/effect_data.stan
  #include blocks/style_data.stan
}
parameters {
  #include blocks/style_parameters.stan
}
transformed parameters {
  #include blocks/style_transforms.stan
  vector[n_items] item_effects = item_sd ^ (1 - item_centering) * item_raw;
  matrix[n_users, K] user_parameters = user_parameters_raw * user_cholesky';
}
model {
  vector[N] latent = item_effects[item] + user_parameters[user, 1];
  #include blocks/style_model.stan
}
generated quantities {
  matrix[K, K] user_covariance = tcrossprod(user_cholesky);
}
