"""From a study as the user gave it to the brain as the methods want it."""
