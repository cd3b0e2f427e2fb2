"""Third, a run gets its Job exactly once, with all that the Job needs until it is cleaned up."""
