"""Recommendation: scorers, the default recommender, explanations and preference elicitation."""
