"""The Logic: from volumes in Slicer's scene to a study, and from a segmentation back into the scene."""
