"""The stages round the default method's solver: units before it, refiners and limits after it."""
