"""The view of units: a row is informed by the other rows of its country, patient or site."""
