"""The published estimators: spectral, soft-impute, and the median estimators."""
