name: scalene-bpf gate
description: Fails a change that makes a Python function slower or fatter, and names the function
branding: { icon: activity, color: blue }

inputs:
  command:
    description: The benchmark, as a shell command. Every run must do the same work
    required: true
  setup:
    description: A shell command to run after each change of commit, such as "pip install ."
  base:
    description: The commit, branch or tag to compare with. By default, what the event changes
  runs:
    description: The number of runs on each side
    default: "5"
  budget-file:
    description: A file of thresholds and budgets
  profile-options:
    description: More options for each recording
  diff-options:
    description: More options for the comparison
  working-directory:
    description: Where in the checkout the commands run
    default: .
  binary:
    description: An installed scalene-bpf. By default the action builds its own

outputs:
  result:
    description: pass, regression or cannot compare
    value: ${{ steps.gate.outputs.result }}
  reports:
    description: The directory with diff.html, diff.md, diff.json, diff.xml and the profiles
    value: ${{ steps.gate.outputs.reports }}

runs:
  using: composite
  steps:
    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: '"$GITHUB_ACTION_PATH/scripts/github-gate"'
      env:
        GATE_COMMAND: ${{ inputs.command }}
        GATE_SETUP: ${{ inputs.setup }}
        GATE_BASE: ${{ inputs.base }}
        GATE_RUNS: ${{ inputs.runs }}
        GATE_BUDGET_FILE: ${{ inputs.budget-file }}
        GATE_PROFILE_OPTIONS: ${{ inputs.profile-options }}
        GATE_DIFF_OPTIONS: ${{ inputs.diff-options }}
        GATE_BINARY: ${{ inputs.binary }}
        GATE_EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
