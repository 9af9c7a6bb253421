int<lower=1, upper=2> link;
real<lower=0> cutpoint_sd;
// An approximate posterior of the lowest cutpoint and the log gaps.
// It affects the parameterization only.
vector[K - 1] approximate_mean;
matrix[K - 1, K - 1] approximate_cholesky;
