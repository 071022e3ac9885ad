"""The client's side of state and inputs: from bytes to what is drawn, and prediction."""
