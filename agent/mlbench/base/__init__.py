"""What every other package builds on. Imports nothing heavier than pydantic."""
