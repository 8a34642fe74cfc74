"""What an agent's turn needs: the model client, the budget, the event log and the review."""
