// The article's "stars as numbers" baseline.
// Levels count from 1, so on five stars they are the stars.
data {
  #include blocks/ratings.stan
}
transformed data {
  vector[N] log_level = log(to_vector(level));
}
parameters {
  #include blocks/crossed_parameters.stan
  real<lower=0> sigma;
}
model {
  #include blocks/crossed_priors.stan
  sigma ~ normal(0, 10);
  log_level ~ normal(item_mean[item] + delta * z_user[user], sigma);
}
