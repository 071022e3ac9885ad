"""`trionet bench fleet`: what sharing a directory costs."""
