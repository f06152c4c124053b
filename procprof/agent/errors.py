class Refusal(Exception):
    """A reason not to profile this process, worded for the user."""
