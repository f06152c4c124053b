"""Ways to record a capture, and the writing of its directory."""
