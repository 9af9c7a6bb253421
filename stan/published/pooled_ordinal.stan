// The article's ordered probit with no variation between items or users.
functions {
  #include functions/pinned.stan
}
data {
  #include blocks/ratings.stan
}
transformed data {
  array[K] int count;
  for (k in 1:K) {
    count[k] = level_start[k + 1] - level_start[k];
  }
}
parameters {
  real alpha;
  real<lower=0> sigma;
  simplex[K - 2] spacing;
}
transformed parameters {
  vector[K - 1] cutpoints = pinned_cutpoints(spacing);
}
model {
  alpha ~ normal(0, 10);
  sigma ~ normal(0, 10);
  count ~ multinomial(approximate_probabilities(alpha, sigma, cutpoints));
}
