"""What outlives a process: the model file with its versions and migrations, and checkpoints."""
