"""What a CI system says about the job."""

import os


def tested_commit() -> str:
    return os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA", "")
