// Ratings sorted by level: those at level k are
// rows level_start[k] to level_start[k + 1] - 1.
int<lower=1> N;
int<lower=2> K;
int<lower=1> n_users;
int<lower=1> n_items;
array[N] int<lower=1, upper=n_users> user;
array[N] int<lower=1, upper=n_items> item;
array[N] int<lower=1, upper=K> level;
array[K + 1] int<lower=1, upper=N + 1> level_start;
