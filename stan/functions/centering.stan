// Effects that sum to zero, with their mean moved into the cutpoints. The likelihood is invariant
// to that mean, so it is integrated out here and drawn afterwards: the model is unchanged.

// Log density of the deviations from their mean of independent normal(0, sd) values.
real deviations_log_density(vector deviations, real sd) {
  return -0.5 * dot_self(deviations) / square(sd) - (rows(deviations) - 1) * log(sd);
}

// Log density of independent normal(0, sd) cutpoints, minus a shared normal(0, sqrt(variance)).
real shifted_log_density(vector shifted, real sd, real variance) {
  real total = square(sd) + rows(shifted) * variance;
  return -0.5 * (log(total)
                 + (dot_self(shifted) - variance * square(sum(shifted)) / total) / square(sd));
}

// The shared value, given the shifted cutpoints.
real shift_rng(vector shifted, real sd, real variance) {
  real precision = inv(variance) + rows(shifted) / square(sd);
  return normal_rng(-sum(shifted) / square(sd) / precision, inv_sqrt(precision));
}
