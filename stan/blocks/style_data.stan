real<lower=0> spread_sd;
int<lower=0> extra_df;
real<lower=0> effect_scale;
vector<lower=0>[2] style_scale_prior;
real<lower=0> min_style_scale;
matrix[K - 1, K - 2] gap_offsets;
