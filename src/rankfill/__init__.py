"""Fill the empty cells of a matrix, and stay right when some of the observed cells are wrong."""
