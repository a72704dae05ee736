"""What can be said of rows without their labels: clusters, outliers, a map, and which to label next."""
