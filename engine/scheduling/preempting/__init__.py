"""Taking room from running tasks: for a guarantee, a required node, or a lowered maximum."""
