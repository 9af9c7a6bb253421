// A Poisson confined to the counts 1 to K.
data {
  #include blocks/ratings.stan
}
transformed data {
  row_vector[K] count = linspaced_row_vector(K, 1, K);
}
parameters {
  #include blocks/crossed_parameters.stan
}
model {
  #include blocks/crossed_priors.stan
  vector[N] log_rate = item_mean[item] + delta * z_user[user];
  level ~ categorical_logit_glm(to_matrix(log_rate), -lgamma(count' + 1), to_matrix(count));
}
