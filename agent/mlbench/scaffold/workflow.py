"""Words a first workflow."""

_CHECKOUT = "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1"


def workflow_text(action: str, branch: str, manifest: str | None) -> str:
    """`branch` and `manifest` are YAML already."""
    inputs = f"        with:\n          manifest: {manifest}\n" if manifest else ""
    return f"""\
name: mlbench

on:
  pull_request:
  push:
    branches: [{branch}]

permissions: {{}}

concurrency:
  group: mlbench-${{{{ github.ref }}}}
  cancel-in-progress: ${{{{ github.event_name == 'pull_request' }}}}

jobs:
  mlbench:
    name: Test on hardware
    # A fork's code would run on your machine. Read mlbench's page on security before you allow it.
    if: >-
      github.event_name != 'pull_request' ||
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    permissions:
      contents: read
      checks: write # the check run with its annotations
      statuses: write # the commit status that branch protection can require
    steps:
      - uses: {_CHECKOUT}
        with:
          persist-credentials: false
      - uses: {action}
{inputs}"""
