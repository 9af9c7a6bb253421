"""The self-contained HTML pages: the nightly report and the published analysis."""
