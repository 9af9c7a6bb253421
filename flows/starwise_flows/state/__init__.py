"""The run lock, each dataset's run status, and whether a dataset needs a run."""
