"""Files, frames and arrays to typed columns and observations, and back with their gaps filled."""
