"""The local site that `starwise ui` serves."""
