"""GitHub's REST API: check runs, statuses, the comment and artifacts."""
