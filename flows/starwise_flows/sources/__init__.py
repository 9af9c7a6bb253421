"""Rating sources: one module for each publisher, custom tables, and loading into `raw`."""
