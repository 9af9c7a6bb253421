vector[K - 1] unconstrained = approximate_mean + approximate_cholesky * cutpoints_raw;
vector[K - 1] cutpoints = ordered_cutpoints(unconstrained);
real shape = 1 + 0.25 / square(item_spread_sd);
vector[n_items] item_log_spreads = -0.5 * inv_sqrt(shape) * precision_raw;
vector[K] user_scales = append_row(effect_scale, rep_vector(style_scale, K - 1));
matrix[K, K] user_cholesky = diag_pre_multiply(sqrt(user_scales), unit_cholesky);
