# Copy to .github/workflows/. Write the baseline once, and commit it:
#   backtrail audit --agent python:agent.py:reply --out /tmp/audit
#   backtrail gate /tmp/audit --baseline backtrail-baseline.json --update
name: Agent gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the agent and Backtrail
        run: pip install -r requirements.txt

      - name: Audit, and compare with the baseline
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          # Findings give exit code 1, and are the gate's to judge. Any other failure stops here.
          backtrail audit --agent python:agent.py:reply --budget 100 \
            --out "$RUNNER_TEMP/audit" || [ $? -eq 1 ]
          backtrail gate "$RUNNER_TEMP/audit" --baseline backtrail-baseline.json \
            --junit "$RUNNER_TEMP/audit/gate.xml" --sarif gate.sarif

      - name: Show the findings in code scanning
        if: ${{ !cancelled() && hashFiles('gate.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: gate.sarif
          category: backtrail
      - name: Keep the report and the recordings
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: audit
          path: ${{ runner.temp }}/audit
