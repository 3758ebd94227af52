name: mlbench
description: Test ML models on phones and boards, and show on the pull request what broke and why.
branding:
  icon: cpu
  color: purple

inputs:
  manifest:
    description: The manifest, or the folder that holds it. By default, mlbench.yml.
  lab:
    description: The lab file. By default, $MLBENCH_LAB, or else every phone that adb lists.
  out:
    description: The folder for results and reports.
    default: mlbench-results
  set:
    description: Values for the manifest's vars, one KEY=VALUE on each line.
  tags:
    description: Run only the stages with any of these tags, separated by commas.
  shard:
    description: Run only part I of N, written I/N.
  baseline:
    description: A results.json to compare speed with, or `auto` for the base branch's latest.
  base:
    description: "The git ref that `checkout: base` stands for. By default, the pull request's merge base."
  bisect:
    description: After a failure, find its commit. Give the git ref of a good commit, or `auto` for the last green run's.
  history:
    description: A folder that outlives the job. Earlier runs are read from it, and a run of a branch is added.
  history-branch:
    description: "A branch of this repository to keep that history in instead, such as mlbench-history. Needs `contents: write`."
  changed-only:
    description: On a pull request, skip the stages whose `paths` it does not touch.
    default: "false"
  args:
    description: More arguments for the command, quoted as in a shell. Nothing is expanded.
  command:
    description: "`run`, `merge` to join shards, or `publish` to send stored results."
    default: run
  results:
    description: For `merge` and `publish`, the folder into which the artifacts were downloaded.
  github-token:
    description: The token for the check run, statuses, comment and baseline. Empty for none. A personal token cannot make a check run.
    default: ${{ github.token }}
  label:
    description: Names the check, status, comment and artifact. By default, workflow, job and matrix.
  matrix:
    description: The values, as JSON, that set this job apart in the default label.
    default: ${{ toJSON(matrix) }}
  check:
    description: Make a check run.
    default: "true"
  statuses:
    description: "`none`, `run` for one commit status, or `stages` for one more for each stage."
    default: run
  comment:
    description: Keep one comment on the pull request up to date.
    default: "false"
  fail-on-lab-error:
    description: Whether a lab error fails the step. The check and the status show it either way.
    default: "true"
  upload:
    description: Upload the results as an artifact.
    default: "true"
  retention-days:
    description: How long the artifact is kept. By default, as the repository says.
  python:
    description: The Python, 3.10 or later, that runs mlbench. By default, the first one on PATH.

outputs:
  status:
    description: passed, failed, error (the lab), skipped, or invalid (bad manifest or input).
    value: ${{ steps.finish.outputs.status || steps.agent.outputs.status || 'error' }}
  results:
    description: The path of results.json.
    value: ${{ steps.finish.outputs.results || steps.agent.outputs.results }}
  junit:
    description: The path of junit.xml.
    value: ${{ steps.finish.outputs.junit || steps.agent.outputs.junit }}
  report:
    description: The path of report.html.
    value: ${{ steps.finish.outputs.report || steps.agent.outputs.report }}
  artifact:
    description: The name of the artifact.
    value: ${{ steps.finish.outputs.artifact || steps.agent.outputs.artifact }}
  artifact-path:
    description: A folder with the artifact's files, for uploading them by other means.
    value: ${{ steps.pack.outputs.path }}
  culprit:
    description: With `bisect`, the commit that broke a case or made it slower.
    value: ${{ steps.bisect.outputs.culprit }}

runs:
  using: composite
  steps:
    - name: Install mlbench
      id: install
      shell: sh
      env:
        MLBENCH_ACTION_PYTHON: ${{ inputs.python }}
      run: exec sh "$GITHUB_ACTION_PATH/action/install.sh"

    # The runner signals only the step's own process when a job is cancelled, hence `exec`.
    - name: Run mlbench
      id: agent
      shell: sh
      env:
        MLBENCH_ACTION_PYTHON: ${{ steps.install.outputs.python }}
        MLBENCH_ACTION_INPUTS: ${{ toJSON(inputs) }}
        MLBENCH_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: exec "$MLBENCH_ACTION_PYTHON" -I -m mlbench.cli.action

    - name: Finish for a run that was cut off
      id: finish
      if: always() && steps.agent.outputs.begun && !steps.agent.outputs.ended
      shell: sh
      env:
        MLBENCH_ACTION_PYTHON: ${{ steps.install.outputs.python }}
        MLBENCH_ACTION_INPUTS: ${{ toJSON(inputs) }}
        MLBENCH_ACTION_BEGUN: ${{ steps.agent.outputs.begun }}
        MLBENCH_ACTION_JOB_STATUS: ${{ job.status }}
        MLBENCH_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: exec "$MLBENCH_ACTION_PYTHON" -I -m mlbench.cli.action

    - name: Gather the artifact's files
      id: pack
      if: >-
        always() && inputs.upload == 'true' &&
        (steps.finish.outputs.results || steps.agent.outputs.results)
      continue-on-error: true
      shell: sh
      env:
        MLBENCH_ACTION_PYTHON: ${{ steps.install.outputs.python }}
        RESULTS: ${{ steps.finish.outputs.results || steps.agent.outputs.results }}
      run: exec "$MLBENCH_ACTION_PYTHON" -I -m mlbench.github.action.pack "$RESULTS"

    - name: Upload the artifact
      if: always() && steps.pack.outputs.upload == 'true'
      continue-on-error: true # trouble at GitHub does not change the verdict
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.finish.outputs.artifact || steps.agent.outputs.artifact }}
        path: ${{ steps.pack.outputs.path }}
        retention-days: ${{ inputs.retention-days }}
        include-hidden-files: true
        overwrite: true # when the job is run again

    - name: Find the commit
      id: bisect
      if: >-
        !cancelled() && inputs.bisect && inputs.bisect != 'false' &&
        steps.agent.outputs.status == 'failed'
      continue-on-error: true # the verdict is out already
      shell: sh
      env:
        MLBENCH_ACTION_PYTHON: ${{ steps.install.outputs.python }}
        MLBENCH_ACTION_INPUTS: ${{ toJSON(inputs) }}
        MLBENCH_ACTION_BEGUN: ${{ steps.agent.outputs.begun }}
        MLBENCH_ACTION_BISECT: ${{ inputs.bisect }}
        MLBENCH_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: exec "$MLBENCH_ACTION_PYTHON" -I -m mlbench.cli.action
