name: smctl verify

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  smctl-verify:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          sparse-checkout: .github
          persist-credentials: false
      - uses: ./.github/actions/smctl
        with:
          job: verify
          first-commit: ${{ vars.SMCTL_FIRST_COMMIT }}
          ledger-optional: "true" # false once the ledger is published, so that its loss fails the run
