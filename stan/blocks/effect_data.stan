real<lower=0> effect_sd;
// 1 samples the effects themselves, which suits many ratings each; 0 samples effect / sd.
real<lower=0, upper=1> item_centering;
