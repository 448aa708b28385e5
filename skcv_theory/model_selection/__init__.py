"""The searches: thin estimators over one evaluation."""
