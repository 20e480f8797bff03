"""Plans of the plots that users can shape and join. Planning reads these, so they draw nothing."""
