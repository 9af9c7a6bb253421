"""MCMC for the ordinal structures in numba: Gibbs sweeps with slice and HMC updates.

`sampler.sample_with_gibbs` is the entry point, and each `*_chain` module defines a sweep. In
shapes, K is the number of rating levels and F the number of factors.
"""
