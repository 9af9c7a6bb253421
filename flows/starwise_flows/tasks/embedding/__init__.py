"""The stage that embeds items and fits the article's prior."""
