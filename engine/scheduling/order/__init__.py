"""Who is tried next: the sort keys, and the heaps that keep pending tasks in their order."""
