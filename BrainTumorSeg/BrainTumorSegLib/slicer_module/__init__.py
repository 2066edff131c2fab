"""The Slicer module: its Logic, its widget, and the worker process that does their long work."""
