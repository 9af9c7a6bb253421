// item_mean is alpha + tau * z_item: items have many ratings, so the centered form mixes better.
real alpha;
real<lower=0> tau;
real<lower=0> delta;
vector[n_items] item_mean;
vector[n_users] z_user;
