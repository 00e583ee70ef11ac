"""Checkpoints, one adapter for each encoder family, and extraction."""
