"""Changes of value between the user and the views: units, logarithms and warps."""
