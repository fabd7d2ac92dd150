"""The conformance suite. spec/conformance.md says how to use it."""
