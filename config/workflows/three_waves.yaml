# Takes a change to a release decision in three waves: summarize, then review and plan side by side, then decide.
#
#   skillwave run config/workflows/three_waves.yaml
#   skillwave run config/workflows/three_waves.yaml --model openai/gpt-4o-mini --input change="$(git show)"
#   kubectl apply -f config/workflows/three_waves.yaml
#
# The agent "echo" uses no model: it answers with its prompt, which shows what each step was given.
apiVersion: skillwave.dev/v1alpha1
kind: Workflow
metadata:
  name: three-waves
spec:
  inputs:
    change: >-
      payments-api 2.4.1 now retries a charge that timed out, up to three times with no delay.
      Each try sends a new request id. The setting CHARGE_TIMEOUT is renamed CHARGE_TIMEOUT_MS.
      No test was added.
  defaults:
    agent: echo
  steps:
    - id: summarize
      skills: [echo_skill]
      description: |
        Summarize this change for its reviewers. Keep every name and number, and do not judge it yet.

        {change}
      expectedOutput: A short list of what behaves differently, and for whom.

    - id: review
      dependsOn: [summarize]
      skills: [pr_review]
      description: Review the summarized change for defects, risks and missing tests.
      expectedOutput: The findings, worst first, each with its fix.

    - id: plan-release
      dependsOn: [summarize]
      skills: [release_process]
      description: Plan the release of the summarized change.
      expectedOutput: The next version number and why, a changelog entry, and how to roll back.

    - id: decide
      dependsOn: [review, plan-release]
      description: Decide from the review and the release plan whether the change can ship.
      expectedOutput: '"Ship" or "Hold" on the first line, then what must happen first.'
