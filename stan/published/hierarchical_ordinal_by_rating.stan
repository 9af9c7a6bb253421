// The same posterior as hierarchical_ordinal.stan in the article's form: standard normal item
// effects and one categorical term for each rating. Kept as a benchmark.
functions {
  #include functions/pinned.stan
}
data {
  #include blocks/ratings.stan
}
parameters {
  real alpha;
  real<lower=0> tau;
  real<lower=0> delta;
  vector[n_items] z_item;
  vector[n_users] z_user;
  real<lower=0> sigma;
  simplex[K - 2] spacing;
}
transformed parameters {
  vector[K - 1] cutpoints = pinned_cutpoints(spacing);
  vector[n_items] item_mean = alpha + tau * z_item;
}
model {
  alpha ~ normal(0, 10);
  tau ~ std_normal();
  delta ~ std_normal();
  z_item ~ std_normal();
  z_user ~ std_normal();
  sigma ~ normal(0, 10);
  for (n in 1:N) {
    real mu = item_mean[item[n]] + delta * z_user[user[n]];
    level[n] ~ categorical(approximate_probabilities(mu, sigma, cutpoints));
  }
}
