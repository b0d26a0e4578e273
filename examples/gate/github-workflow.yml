# Copy this to .github/workflows/, in a repository that has an abba.json.
name: abba gate

on:
  pull_request:

permissions:
  contents: read
  pull-requests: write # Only for the comment.

jobs:
  compare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      # Set the variable ABBA_REPOSITORY to where you keep abba, as in my-team/abba.
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.ABBA_REPOSITORY }}
          path: .abba

      # A shared runner is noisy, so only a clear loss fails.
      - id: abba
        uses: ./.abba
        with:
          options: --threshold 3% --budget 5m --undecided pass

      # The token of a fork's pull request cannot comment.
      - if: ${{ !cancelled() && steps.abba.outputs.receipt && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          RECEIPT: ${{ steps.abba.outputs.receipt }}
        run: gh pr comment "$NUMBER" --body-file "$RECEIPT"
