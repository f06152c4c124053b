"""From model to text, pictures and pages."""
