"""Today's trionet beside another version, on the same workloads."""
