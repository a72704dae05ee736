"""scikit-learn estimators over the pure models, and the file that they are saved in."""
