"""The owner's side of a capture on a cluster: connect, start, follow, collect, release."""
