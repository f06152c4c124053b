"""Ranked findings, one module for each kind."""
