// Cutpoints from the lowest followed by the logs of the gaps. The log Jacobian is the
// sum of those logs.
vector ordered_cutpoints(vector unconstrained) {
  vector[rows(unconstrained) - 1] gaps = exp(tail(unconstrained, rows(unconstrained) - 1));
  return cumulative_sum(append_row(unconstrained[1], gaps));
}
