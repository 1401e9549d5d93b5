"""Work on another computer, through ssh. docs/hosts.md says how it goes."""
