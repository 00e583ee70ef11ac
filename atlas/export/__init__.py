"""The encoder cut at one layer, with its probe and its card: writing it and running it."""
