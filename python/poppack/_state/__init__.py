"""Saves and loads nested training state without pickles, as spec/state.md describes."""
