// Needs `latent`, `unconstrained`, `cutpoints`, `shape`, `item_log_spreads` and `user_parameters`.
target += sum(unconstrained[2:K - 1]);
cutpoints ~ normal(0, cutpoint_sd);
item_sd ~ normal(0, effect_sd);
item_raw ~ normal(0, item_sd ^ item_centering);
item_spread_sd ~ normal(0, spread_sd);
target += log_gamma_log_density(-2 * item_log_spreads, shape) - 0.5 * n_items * log(shape);
style_scale ~ gamma(style_scale_prior[1], style_scale_prior[2]);
unit_cholesky ~ inv_wishart_cholesky(K + extra_df, identity_matrix(K));
to_vector(user_parameters_raw) ~ std_normal();
target += style_log_likelihood(
    latent, exp(-item_log_spreads)[item] .* exp(-user_parameters[:, 2])[user], user, level_start,
    scale_cutpoint_gaps(cutpoints, user_parameters[:, 3:K], gap_offsets), link);
