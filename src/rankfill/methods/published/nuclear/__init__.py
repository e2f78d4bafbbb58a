"""The nuclear-norm estimators. All rest on one sweep (`sweep`), directly or inside ADMM (`admm`)."""
