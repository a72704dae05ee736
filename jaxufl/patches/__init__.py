"""Any model as a convolutional layer: sample patches, whiten, encode every window, pool."""
