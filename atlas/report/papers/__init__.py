"""Counterparts of the papers' tables and figures. docs/paper.md maps each to its file."""
