"""One fit for every complexity of a family of models, and what to do where there is none."""
