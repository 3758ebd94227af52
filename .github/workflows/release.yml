# Publishing the release v1.2.3 moves the tag v1, which users' workflows name, to it.
name: Release

on:
  release:
    types: [released]

permissions: {}

concurrency:
  group: release

jobs:
  move-major-tag:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write # to move the tag
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Move the tag
        env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ github.event.release.tag_name }}
        run: |
          version=$(sed -n 's/^__version__ = "\(.*\)"$/\1/p' agent/mlbench/__init__.py)
          if [ "$TAG" != "v$version" ]; then
            echo "::error::The release's tag is not v$version, the version of the code."
            exit 1
          fi
          major=${TAG%%.*}
          commit=$(git rev-parse HEAD)
          api=repos/$GITHUB_REPOSITORY/git
          if gh api --silent "$api/ref/tags/$major"; then
            gh api --silent --method PATCH "$api/refs/tags/$major" -f sha="$commit" -F force=true
          else
            gh api --silent "$api/refs" -f ref="refs/tags/$major" -f sha="$commit"
          fi
