// A normal rounded to the nearest level. With edges on the log scale it is the binned lognormal.
functions {
  #include functions/levels.stan
}
data {
  #include blocks/ratings.stan
  ordered[K - 1] edges;
}
parameters {
  #include blocks/crossed_parameters.stan
  real<lower=0> sigma;
}
model {
  #include blocks/crossed_priors.stan
  sigma ~ normal(0, 10);
  vector[N] latent = (item_mean[item] + delta * z_user[user]) / sigma;
  target += ordinal_log_likelihood(latent, level_start, edges / sigma, 1);
}
