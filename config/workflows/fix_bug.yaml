# Fixes a bug and reviews the fix: a test that shows the bug comes first, and the fix may not touch it. A fix that
# fails its review is reworked once, and then waits for a person. Set each scope to your own folders.
#
#   kubectl apply -f config/workflows/fix_bug.yaml
#   skillwave submit --template fix-bug --input repository=URL --input bug=TEXT --watch
#   skillwave output RUN --patch | git apply
#
# For a private repository, switch on the line marked "private":
#
#   kubectl create secret generic skillwave-env-git --from-literal=username=... --from-literal=password=...
apiVersion: skillwave.dev/v1alpha1
kind: WorkflowTemplate
metadata:
  name: fix-bug
spec:
  inputs:
    repository: null
    bug: null
    base: main
    # Each step has a fresh checkout, so this installs what the tests need too.
    test_command: npm ci && npm test
  workspace:
    git:
      url: '{repository}'
      ref: '{base}'
      # secret: skillwave-env-git # private
  budget: { tokens: 5000000 }
  defaults:
    agent: openai
    skills: [bug_fixing]
    tools: [read, edit]
  steps:
    # Where the tests fail already, a failing test would prove nothing.
    - id: baseline
      scope: []
      retries: 1
      run: sh -c "$INPUT_TEST_COMMAND" >&2 && echo 'The tests pass before any change.'

    - id: reproduce
      dependsOn: [baseline]
      scope: [test]
      description: |
        Add the smallest test that shows this bug. Do not fix it.

        {bug}
      expectedOutput: The test's file and name, and where you think the cause lies.
      acceptance: ['The command "{test_command}" fails, and only because of this bug.']
      verify: |
        if sh -c "$INPUT_TEST_COMMAND"; then echo 'The tests still pass, so none of them shows the bug.'; exit 1; fi

    - id: fix
      dependsOn: [reproduce]
      # The tests are outside it, so the only way to pass them is to fix the code.
      scope: [src]
      description: |
        Fix the cause of this bug. A test now shows it.

        {bug}
      expectedOutput: The cause, and each file that you changed with the lines before and after.
      acceptance: ['The command "{test_command}" passes.']
      verify: sh -c "$INPUT_TEST_COMMAND"
      onFailure: Ask

    - id: review
      dependsOn: [reproduce, fix]
      skills: [pr_review]
      tools: [read]
      scope: []
      description: |
        Review the fix of this bug. Read the changed files themselves. Fail it if it treats only the tested case, or
        breaks a caller.

        {bug}
      outputSchema: { $ref: 'skillwave:scan-result' }

    - id: rework
      dependsOn: [fix, review]
      when: steps.review.output.status == "fail"
      scope: [src]
      description: |
        The fix of this bug failed its review. Mend each finding, or say why it is mistaken.

        {bug}
      expectedOutput: Each finding, with what you did about it.
      verify: sh -c "$INPUT_TEST_COMMAND"
      onFailure: Ask

    # It is skipped when rework is.
    - id: sign-off
      dependsOn: [rework]
      approval: The fix failed its review and was reworked. Accept it? See the outputs of "review" and "rework".
