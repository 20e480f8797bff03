"""The pilot fit, and the exact changes of variable that it sets."""
