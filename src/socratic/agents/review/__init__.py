"""The review of a plan: the gate, verdicts, questions, memory and the advisors."""
