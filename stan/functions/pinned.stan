// The article's ordered probit: outer cutpoints pinned at 1.5 and K - 0.5, and Phi_approx.

// K - 1 cutpoints from the K - 2 fractions of the distance between the outer two.
vector pinned_cutpoints(vector spacing) {
  return 1.5 + rows(spacing) * append_row(0, cumulative_sum(spacing));
}

// Probability of each level for one latent mean.
vector approximate_probabilities(real mu, real sigma, vector cutpoints) {
  vector[rows(cutpoints)] below = Phi_approx((cutpoints - mu) / sigma);
  return append_row(below, 1) - append_row(0, below);
}

// Log likelihood of ratings that are all at level k.
real approximate_log_likelihood(vector mu, int k, real sigma, vector cutpoints) {
  int K = rows(cutpoints) + 1;
  if (k == 1) {
    return sum(log(Phi_approx((cutpoints[1] - mu) / sigma)));
  }
  if (k == K) {
    return sum(log(Phi_approx((mu - cutpoints[K - 1]) / sigma)));
  }
  return sum(log(Phi_approx((cutpoints[k] - mu) / sigma)
                 - Phi_approx((cutpoints[k - 1] - mu) / sigma)));
}
