"""What each command computes, as functions that return Datasets."""
