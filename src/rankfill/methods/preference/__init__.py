"""What a row is likely to choose and like, from which cells were observed and their values."""
