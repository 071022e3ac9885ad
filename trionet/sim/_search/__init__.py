"""Questions that take many runs to answer: `trionet hunt`, `tolerance` and `compare`."""
