"""The view along time: a cell is predicted from its neighbours in order, and from the same time in other cycles."""
