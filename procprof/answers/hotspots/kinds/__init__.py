"""One module for each kind of finding, with a `PLACE` in the list and a `find`.

The rules name no particular function.
"""
