"""scikit-learn's learners and steps that can share a fit, apart from its boosters."""
