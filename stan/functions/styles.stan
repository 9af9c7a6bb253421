// Response styles: per-user cutpoints and spread, and each item's precision.

// Users x cutpoints: the population's, with every gap scaled about the same center.
matrix scale_cutpoint_gaps(vector cutpoints, matrix log_gap_scales, matrix offsets) {
  int n = rows(cutpoints);
  matrix[rows(log_gap_scales), n] population_cutpoints
      = rep_matrix(cutpoints', rows(log_gap_scales));
  if (n == 1) {
    return population_cutpoints;
  }
  vector[n - 1] gaps = cutpoints[2:n] - cutpoints[1:n - 1];
  return population_cutpoints + expm1(log_gap_scales) * diag_pre_multiply(gaps, offsets');
}

// Log density of the logs of gamma(shape, shape) values.
real log_gamma_log_density(vector logs, real shape) {
  return rows(logs) * (shape * log(shape) - lgamma(shape)) + shape * sum(logs - exp(logs));
}

// Log likelihood of ratings sorted by level. inverse_scale is one over each rating's noise.
real style_log_likelihood(vector latent, vector inverse_scale, array[] int user,
                          array[] int level_start, matrix cutpoints, int link) {
  int K = cols(cutpoints) + 1;
  real total = 0;
  for (k in 1:K) {
    int a = level_start[k];
    int b = level_start[k + 1] - 1;
    if (b >= a) {
      vector[b - a + 1] upper_cut = cutpoints[user[a:b], min(k, K - 1)];
      vector[b - a + 1] above = (upper_cut - latent[a:b]) .* inverse_scale[a:b];
      if (k == 1 || k == K) {
        total += sum_log_tail((k == 1 ? 1 : -1) * above, link);
      } else {
        vector[b - a + 1] half_width
            = 0.5 * (upper_cut - cutpoints[user[a:b], k - 1]) .* inverse_scale[a:b];
        total += sum_log_interval(above - half_width, half_width, link);
      }
    }
  }
  return total;
}
