"""The two articles' methods, as published."""
