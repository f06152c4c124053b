"""From a capture to the text, pictures and zip of a GitHub issue."""
