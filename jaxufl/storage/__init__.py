"""Model files and run folders, and their migrations."""
