"""Random programs that carry their own NumPy answer, and the checks that every stage must pass on them."""
