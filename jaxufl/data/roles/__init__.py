"""The second stage: deciding which rows, columns, variables and folders are features, labels and groups."""
