"""The third stage: turning columns, images and labels into arrays of numbers."""
