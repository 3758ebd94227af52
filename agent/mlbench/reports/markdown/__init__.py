"""summary.md, which is also the step summary, the check run's text and the comment."""

from mlbench.reports.markdown.names import SIGNS
from mlbench.reports.markdown.page import summary

__all__ = ["SIGNS", "summary"]
