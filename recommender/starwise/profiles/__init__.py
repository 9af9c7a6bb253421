"""Local user profiles: their store, importers, item matching and recommendations."""
