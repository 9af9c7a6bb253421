// The article's "stars as counts" baseline.
// Levels count from 1, so on five stars they are the stars.
data {
  #include blocks/ratings.stan
}
parameters {
  real alpha;
  real<lower=0> tau;
  real<lower=0> delta;
  // Poisson noise dominates the differences between items, so tau is near 0 and
  // centering would stall.
  vector[n_items] z_item;
  vector[n_users] z_user;
}
transformed parameters {
  vector[n_items] item_mean = alpha + tau * z_item;
}
model {
  alpha ~ normal(0, 10);
  tau ~ std_normal();
  delta ~ std_normal();
  z_item ~ std_normal();
  z_user ~ std_normal();
  level ~ poisson_log(item_mean[item] + delta * z_user[user]);
}
