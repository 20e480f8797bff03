"""A study's results folder, read on its own."""
