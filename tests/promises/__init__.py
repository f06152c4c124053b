"""Programs written against a release keep working, and released captures open whole."""
