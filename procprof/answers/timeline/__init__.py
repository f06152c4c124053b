"""What is drawn against time."""
