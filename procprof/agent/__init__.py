"""The code that runs inside profiled processes.

It is sent to them as source text, under another package name. So it uses relative imports only,
and outside `servers` it needs nothing but the standard library at import.
"""
