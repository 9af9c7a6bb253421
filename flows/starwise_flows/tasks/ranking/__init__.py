"""The ranking tasks: compare the models, fit the best on all ratings, and rank the items."""
