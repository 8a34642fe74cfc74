"""What every layer knows of a run: its settings, state, events, folder and result."""
