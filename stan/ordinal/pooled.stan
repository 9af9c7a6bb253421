// Cutpoints alone. priors.py states each structure.
functions {
  #include functions/levels.stan
  #include functions/cutpoints.stan
}
data {
  #include blocks/ratings.stan
  #include blocks/cutpoint_data.stan
}
parameters {
  vector[K - 1] cutpoints_raw;
}
transformed parameters {
  vector[K - 1] unconstrained = approximate_mean + approximate_cholesky * cutpoints_raw;
  vector[K - 1] cutpoints = ordered_cutpoints(unconstrained);
}
model {
  target += sum(unconstrained[2:K - 1]);
  cutpoints ~ normal(0, cutpoint_sd);
  // Ratings at one level are all alike: score one, and multiply.
  for (k in 1:K) {
    if (level_start[k + 1] > level_start[k]) {
      array[K + 1] int single_rating = append_array(rep_array(1, k), rep_array(2, K + 1 - k));
      target += (level_start[k + 1] - level_start[k])
                * ordinal_log_likelihood([0]', single_rating, cutpoints, link);
    }
  }
}
