"""The three papers' experiments, for any labelled data set."""
