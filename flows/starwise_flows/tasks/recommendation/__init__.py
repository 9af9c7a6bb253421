"""The recommendation stage: fit, precompute every user's list, evaluate and register."""
