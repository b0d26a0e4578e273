name: abba compare
description: Fail a pull request that is slower than its base, or that changes the bits

inputs:
  base:
    description: The git ref to compare with. It is fetched if the checkout lacks it.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  candidate:
    description: The git ref to judge.
    default: HEAD
  options:
    description: More options of `abba compare`, such as `--threshold 2% --batch 1,8`.
    default: ""
  program:
    description: An installed abba. Without it, the action builds its own.
    default: ""

outputs:
  status:
    description: The exit status of `abba compare`.
    value: ${{ steps.gate.outputs.status }}
  receipt:
    description: The path of the receipt, in Markdown that fits in a comment.
    value: ${{ steps.gate.outputs.receipt }}

runs:
  using: composite
  steps:
    - id: gate
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        CANDIDATE: ${{ inputs.candidate }}
        OPTIONS: ${{ inputs.options }}
        ABBA_PROGRAM: ${{ inputs.program }}
      run: '"$GITHUB_ACTION_PATH/scripts/gate" "$BASE" "$CANDIDATE" "$OPTIONS"'
