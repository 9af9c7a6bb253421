// Vectors whose prior mean is features * weights, where each row of weights is normal with the
// vectors' own covariance over that feature's shrinkage.
// cholesky is the covariance's Cholesky factor.

matrix feature_weights(matrix weights_raw, vector shrinkage, matrix cholesky) {
  return diag_pre_multiply(inv_sqrt(shrinkage), weights_raw) * cholesky';
}

// The vectors, from standard normal raw and weights_raw.
matrix population_values(matrix raw, matrix features, matrix weights_raw, vector shrinkage,
                         matrix cholesky) {
  if (cols(features) == 0) {
    return raw * cholesky';
  }
  return raw * cholesky' + features * feature_weights(weights_raw, shrinkage, cholesky);
}
