"""Writers of simulated releases: `starwise.ordinal.simulate` ratings in publishers' layouts."""
