"""Recording a match to a file, and watching it again. docs/replays.md gives the format."""
