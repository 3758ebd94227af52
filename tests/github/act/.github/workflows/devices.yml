name: CI
on: pull_request
jobs:
  test:
    runs-on: self-hosted
    steps:
      - run: cp "$SOURCE"/*.yml . && env -0 >"$RECORDS/env-before"
      - id: green
        uses: org/mlbench-action@v1
        continue-on-error: true
      - id: failed
        uses: org/mlbench-action@v1
        continue-on-error: true
        with:
          label: failed
          set: word=$(wrong)
          comment: true
          statuses: stages
          out: failed
      - id: lost
        uses: org/mlbench-action@v1
        continue-on-error: true
        with:
          label: lost
          lab: ${{ env.RECORDS }}/unplugged.yml
          out: lost
      - id: excused
        uses: org/mlbench-action@v1
        continue-on-error: true
        with:
          label: excused
          lab: ${{ env.RECORDS }}/unplugged.yml
          out: excused
          fail-on-lab-error: false
          github-token: ""
      - id: mistaken
        uses: org/mlbench-action@v1
        continue-on-error: true
        with:
          label: mistaken
          manifest: mistaken.yml
      - id: killed
        uses: org/mlbench-action@v1
        continue-on-error: true
        with:
          label: killed
          manifest: killed.yml
          out: killed
      - env:
          STEPS: ${{ toJSON(steps) }}
        run: |
          printf %s "$STEPS" >"$RECORDS/steps.json"
          env -0 >"$RECORDS/env-after"
