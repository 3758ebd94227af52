name: Nightly
on: pull_request
permissions: {}
jobs:
  nightly:
    runs-on: self-hosted
    steps:
      - name: Make a history whose third commit is bad
        run: |
          git init -q
          echo '{version: 1, stages: {infer: {push: tool, run: sh tool}}}' >mlbench.yml
          for code in 0 0 1 1; do
            echo "exit $code" >tool
            git add tool
            git -c user.name=test -c user.email=test@example.invalid commit -qm change --allow-empty
          done
          git rev-parse HEAD~ >"$RECORDS/nightly.txt"
      - id: red
        continue-on-error: true
        uses: org/mlbench-action@v1
        with:
          label: nightly
          bisect: HEAD~3
      - env:
          CULPRIT: ${{ steps.red.outputs.culprit }}
        run: echo "$CULPRIT" >>"$RECORDS/nightly.txt"
