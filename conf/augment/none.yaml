# The features as they are.
