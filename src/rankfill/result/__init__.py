"""What a `Completion` works out from a model and its data: intervals, outliers, rankings and the summary."""
