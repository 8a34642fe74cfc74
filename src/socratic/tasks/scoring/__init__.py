"""Scoring predictions on sealed rows: the metrics, their intervals and a submission's form."""
