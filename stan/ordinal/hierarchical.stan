// An effect for each item and user. priors.py states each structure.
functions {
  #include functions/levels.stan
  #include functions/cutpoints.stan
  #include functions/centering.stan
}
data {
  #include blocks/ratings.stan
  #include blocks/cutpoint_data.stan
  #include blocks/effect_data.stan
  real<lower=0, upper=1> user_centering;
}
parameters {
  vector[K - 1] cutpoints_raw;
  real<lower=0> item_sd;
  real<lower=0> user_sd;
  sum_to_zero_vector[n_items] item_raw;
  sum_to_zero_vector[n_users] user_raw;
}
transformed parameters {
  vector[K - 1] unconstrained = approximate_mean + approximate_cholesky * cutpoints_raw;
  vector[K - 1] shifted = ordered_cutpoints(unconstrained);
  real item_scale = item_sd ^ (1 - item_centering);
  real user_scale = user_sd ^ (1 - user_centering);
  real shift_variance = square(item_sd) / n_items + square(user_sd) / n_users;
}
model {
  target += sum(unconstrained[2:K - 1])
            + shifted_log_density(shifted, cutpoint_sd, shift_variance);
  target += -0.5 * (square(item_sd) + square(user_sd)) / square(effect_sd);
  target += deviations_log_density(item_raw, item_sd / item_scale);
  target += deviations_log_density(user_raw, user_sd / user_scale);
  vector[n_items] items = item_scale * item_raw;
  vector[n_users] users = user_scale * user_raw;
  vector[N] latent = items[item] + users[user];
  target += ordinal_log_likelihood(latent, level_start, shifted, link);
}
generated quantities {
  real shift = shift_rng(shifted, cutpoint_sd, shift_variance);
  real item_fraction = square(item_sd) / n_items / shift_variance;
  real item_shift = normal_rng(item_fraction * shift, user_sd * sqrt(item_fraction / n_users));
  vector[K - 1] cutpoints = shifted + shift;
  vector[n_items] item_effects = item_scale * item_raw + item_shift;
  vector[n_users] user_effects = user_scale * user_raw + (shift - item_shift);
}
