"""Steering a run from another process: a note, an exclusion, a stop or an answer."""
