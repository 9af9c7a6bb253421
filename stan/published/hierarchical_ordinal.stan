// The article's hierarchical ordered probit, with its likelihood gathered by level.
functions {
  #include functions/pinned.stan
}
data {
  #include blocks/ratings.stan
}
parameters {
  #include blocks/crossed_parameters.stan
  real<lower=0> sigma;
  simplex[K - 2] spacing;
}
transformed parameters {
  vector[K - 1] cutpoints = pinned_cutpoints(spacing);
}
model {
  #include blocks/crossed_priors.stan
  sigma ~ normal(0, 10);
  vector[N] mu = item_mean[item] + delta * z_user[user];
  for (k in 1:K) {
    target += approximate_log_likelihood(mu[level_start[k]:level_start[k + 1] - 1], k,
                                         sigma, cutpoints);
  }
}
