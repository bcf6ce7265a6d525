"""The methods as scikit-learn estimators. No job imports these, so none waits for scikit-learn."""
