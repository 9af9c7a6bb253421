"""Preference elicitation: selecting the next pairwise comparison to ask."""
