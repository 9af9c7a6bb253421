"""Item embeddings with named dimensions: TF-IDF with varimax PCA, and matrix factorization."""
