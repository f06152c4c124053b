"""The client side of a capture: connect, start, follow, collect, clean up."""
