"""The command line: parse, run a core job, print."""
