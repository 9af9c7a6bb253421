"""The articles' methods: per-user regressions on an embedding, and a prior over their weights."""
