// Log probabilities of the levels of an ordinal scale. link is 1 for probit and 2 for logit.

// Sum of log F(x), exact far into the lower tail.
real sum_log_tail(vector x, int link) {
  if (link == 1) {
    return sum(log(erfc(-sqrt(0.5) * x))) - rows(x) * log2();
  }
  return -sum(log1p_exp(-x));
}

// Sum of log(F(middle + half_width) - F(middle - half_width)). F is symmetric, so each interval is
// reflected into the tail where the difference suffers no cancellation.
real sum_log_interval(vector middle, vector half_width, int link) {
  if (link == 1) {
    vector[rows(middle)] distance = abs(middle);
    return sum(log(erfc(sqrt(0.5) * (distance - half_width))
                   - erfc(sqrt(0.5) * (distance + half_width))))
           - rows(middle) * log2();
  }
  return sum(log1m_exp(-2 * half_width) - log1p_exp(-middle - half_width)
             - log1p_exp(middle - half_width));
}

// Log likelihood of ratings sorted by level, with shared cutpoints and unit noise.
real ordinal_log_likelihood(vector latent, array[] int level_start, vector cutpoints, int link) {
  int K = rows(cutpoints) + 1;
  real total = 0;
  for (k in 1:K) {
    int n = level_start[k + 1] - level_start[k];
    if (n > 0) {
      real low = cutpoints[max(k - 1, 1)];
      real high = cutpoints[min(k, K - 1)];
      vector[n] middle = 0.5 * (low + high) - latent[level_start[k]:level_start[k + 1] - 1];
      if (k == 1 || k == K) {
        vector[n] signed_distance = (2 * (k == 1) - 1) * middle;
        total += sum_log_tail(signed_distance, link);
      } else {
        vector[n] half_width = rep_vector(0.5 * (high - low), n);
        total += sum_log_interval(middle, half_width, link);
      }
    }
  }
  return total;
}
