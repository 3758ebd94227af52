"""What mlbench does as a step of a workflow."""
