"""Parsers for the history exports of rating sites."""
