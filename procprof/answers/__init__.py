"""One module for each question, which gives a typed answer."""
