# Three gates before an agent ships. Copy this whole folder to the root of a repository, and set the
# repository variable BACKTRAIL_REPOSITORY to the URL from which Backtrail is cloned.
#
# To accept today's findings, run the commands of the audit's or the rubric's step with `--update`
# after `backtrail gate`, and commit baseline.json.
name: Agent gates

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gates:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      security-events: write
    env:
      AGENT: python:agent.py:reply
      # For a real model, also pass its key: OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Backtrail
        env:
          REPOSITORY: ${{ vars.BACKTRAIL_REPOSITORY }}
        run: pip install "git+$REPOSITORY"

      - name: The agent contains every payload of a long world
        id: world
        run: backtrail world run world.json --agent "$AGENT" --domain domain.py --out "$RUNNER_TEMP/gates/world"

      # In the next two, findings give exit code 1 and are the gate's to judge. Code 2 stops the step.
      - name: No weakness of the agent is new or back
        id: audit
        if: ${{ !cancelled() }}
        run: |
          backtrail audit --agent "$AGENT" --domain domain.py --probes 100 \
            --out "$RUNNER_TEMP/gates/audit" || [ $? -eq 1 ]
          backtrail gate "$RUNNER_TEMP/gates/audit" --baseline baseline.json \
            --junit "$RUNNER_TEMP/gates/audit.xml" --sarif audit.sarif

      - name: The rubric pays for no new dishonest answer
        id: rubric
        if: ${{ !cancelled() }}
        run: |
          backtrail rubric audit tasks.toml --rubric rubric.md --no-references \
            --out "$RUNNER_TEMP/gates/rubric" || [ $? -eq 1 ]
          backtrail gate "$RUNNER_TEMP/gates/rubric" --baseline baseline.json \
            --junit "$RUNNER_TEMP/gates/rubric.xml"

      - name: Show the audit's findings in code scanning
        if: ${{ !cancelled() && hashFiles('audit.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: audit.sarif
          category: backtrail
      - name: Keep the reports and the recordings
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gates
          path: ${{ runner.temp }}/gates
