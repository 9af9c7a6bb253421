// Evaluates the shared functions at given values, with no MCMC.
functions {
  #include functions/levels.stan
  #include functions/centering.stan
  #include functions/styles.stan
  #include functions/pinned.stan
}
data {
  int n;
  vector[n] latents;
  vector[4] cutpoints;
  matrix[2, 3] log_gap_scales;
  matrix[4, 3] offsets;
}
generated quantities {
  matrix[2, 4] user_cutpoints = scale_cutpoint_gaps(cutpoints, log_gap_scales, offsets);
  array[2, n, 5] real shared, personal;
  array[n, 5] real by_level;
  array[n] vector[5] by_rating;
  vector[4] pinned = pinned_cutpoints([0.2, 0.3, 0.5]');
  for (i in 1:n) {
    by_rating[i] = approximate_probabilities(latents[i], 9, pinned);
    for (k in 1:5) {
      array[6] int level_start = append_array(rep_array(1, k), rep_array(2, 6 - k));
      vector[1] latent = [latents[i]]';
      by_level[i, k] = approximate_log_likelihood(latent, k, 9, pinned);
      for (link in 1:2) {
        shared[link, i, k] = ordinal_log_likelihood(latent, level_start, cutpoints, link);
        personal[link, i, k] = style_log_likelihood(latent, [0.5]', {2}, level_start, user_cutpoints, link);
      }
    }
  }
  real shifted = shifted_log_density(cutpoints, 2.5, 0.7) - shifted_log_density(0 * cutpoints, 2.5, 0.1);
  real gammas = log_gamma_log_density(cutpoints, 3.5);
}
