"""The audio-atlas command."""
