"""The view along time: a cell is predicted from its own column, just before and just after it."""
