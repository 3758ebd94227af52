name: Sharded
on: pull_request
jobs:
  test:
    runs-on: self-hosted
    strategy:
      matrix:
        shard: [1/2, 2/2]
        build: [{name: release}]
    steps:
      - run: cp "$SOURCE"/*.yml .
      - uses: org/mlbench-action@v1
        with:
          shard: ${{ matrix.shard }}
  merge:
    needs: test
    runs-on: self-hosted
    steps:
      - run: mkdir shards && cp -R "$ARTIFACTS"/mlbench-*-shard-* shards
      - uses: org/mlbench-action@v1
        with:
          command: merge
          results: shards
          label: merged
          check: false
          statuses: none
      - run: cp -R "$ARTIFACTS/mlbench-merged" downloaded
      - uses: org/mlbench-action@v1
        with:
          command: publish
          results: downloaded
          label: published
