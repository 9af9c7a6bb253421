alpha ~ normal(0, 10);
tau ~ std_normal();
delta ~ std_normal();
item_mean ~ normal(alpha, tau);
z_user ~ std_normal();
