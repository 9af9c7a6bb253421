vector[K - 1] cutpoints_raw;
real<lower=0> item_sd;
real<lower=0> item_spread_sd;
real<lower=min_style_scale> style_scale;
cholesky_factor_cov[K] unit_cholesky;
vector[n_items] item_raw;
vector[n_items] precision_raw;
matrix[n_users, K] user_parameters_raw;
