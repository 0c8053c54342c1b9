name: precisionlab

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

# Both jobs compile and run the source that is checked out. Give them no secrets, and never use
# pull_request_target here.
permissions:
  contents: read

env:
  PRECISIONLAB_CACHE: /tmp/precisionlab-cache

jobs:
  verify:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    concurrency:
      group: precisionlab-${{ github.ref }}
      cancel-in-progress: true
    steps:
      # HEAD is the pull request merged into its base, and HEAD^1 is that base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          submodules: recursive
          persist-credentials: false
#SETUP
      - name: Verify the changed operators
        run: precisionlab verify suite.toml --since 'HEAD^1' --out report

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('report/verify.md') != '' }}
        run: cat report/verify.md >> "$GITHUB_STEP_SUMMARY"
#FINISH
  nightly:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    # One run at a time, so that each starts from the history that the last one saved.
    concurrency: precisionlab-nightly
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: recursive
          persist-credentials: false
#SETUP
      - uses: actions/cache/restore@v4
        with:
          path: history
          key: precisionlab-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: precisionlab-history-

      - name: Run the suite against its baseline
        run: precisionlab run suite.toml --out report --baseline baseline.json --history history --label "$GITHUB_SHA"

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('report/summary.md') != '' }}
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"

      # Red nights belong in the history too.
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: history
          key: precisionlab-history-${{ github.run_id }}-${{ github.run_attempt }}
#FINISH
