"""The offline HTML report. Python works out every figure; the scripts in `assets/` show them."""
