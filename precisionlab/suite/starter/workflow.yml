name: precisionlab

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# One run at a time, so that each starts from the history that the last one saved.
concurrency: precisionlab

jobs:
  accuracy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install precisionlab
        env:
          # precisionlab is not on PyPI. Set this repository variable to a git URL
          # (git+https://HOST/precisionlab.git@COMMIT) or to the path or URL of a wheel.
          SOURCE: ${{ vars.PRECISIONLAB_SOURCE }}
        run: pip install "${SOURCE:?set the repository variable PRECISIONLAB_SOURCE}"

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

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: precisionlab-report
          path: report
