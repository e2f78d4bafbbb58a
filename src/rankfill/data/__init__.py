"""What the data is: its schema, its labels and its entries. Nothing here knows of a file, a shard or a model."""
