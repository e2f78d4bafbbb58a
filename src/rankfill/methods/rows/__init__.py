"""The view of whole rows: a cell is predicted from the other cells of its row."""
