"""One module per file format: bytes to model and back. Every input is untrusted."""
