"""What the ways in call: starting, resuming, steering and predicting, and the middleware."""
