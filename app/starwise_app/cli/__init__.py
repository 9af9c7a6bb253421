"""The `starwise` command."""
