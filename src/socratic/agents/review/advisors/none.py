"""No advisor: the Scientist works alone, and the gate is always open."""

from socratic.agents.review.advisors.advisor import Advisor, Verdict
from socratic.agents.review.context import ReviewContext
from socratic.run.state import ResearchState


class Nobody(Advisor):
    reviews = False

    def advise(self, state: ResearchState, context: ReviewContext) -> Verdict:
        """Reached only if a resume took the advisor away in the middle of a review."""
        return Verdict("opened", "Nobody reviews your plans any more.")


ADVISOR = Nobody()
