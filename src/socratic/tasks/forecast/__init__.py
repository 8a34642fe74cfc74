"""Forecasts under `--horizon`: their periods, their cut-offs and the tables as of a cut-off."""
