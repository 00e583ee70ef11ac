"""Analyses take arrays and return typed results. They know no paths and no config."""
