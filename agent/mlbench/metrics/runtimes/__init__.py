"""One file for each benchmark tool whose output mlbench reads."""
