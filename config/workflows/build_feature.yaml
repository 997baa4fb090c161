# Builds a feature in a private repository: a plan that fixes the contract, the backend and the frontend side by side,
# an integration that makes the real tests pass, QA, and a pushed branch. Set each scope to your own folders.
# One Secret may only read, and only the last step gets the other.
#
#   kubectl create secret generic skillwave-env-git --from-literal=username=... --from-literal=password=...
#   kubectl create secret generic skillwave-env-push --from-literal=GIT_USERNAME=... --from-literal=GIT_PASSWORD=...
#   kubectl apply -f config/workflows/build_feature.yaml
#   skillwave submit --template build-feature --input repository=URL --input feature=TEXT --watch
#
# On this machine, a Secret is a folder with a file for each key, such as secrets/skillwave-env-git/password:
#
#   skillwave run config/workflows/build_feature.yaml --input repository=URL --input feature=TEXT --secrets secrets --allow-shell
apiVersion: skillwave.dev/v1alpha1
kind: WorkflowTemplate
metadata:
  name: build-feature
spec:
  inputs:
    repository: null
    feature: null
    base: main
    branch: skillwave/feature
    # Each step has a fresh checkout, so this installs what the tests need too.
    test_command: npm ci && npm test
  workspace:
    git:
      url: '{repository}'
      ref: '{base}'
      secret: skillwave-env-git
  budget: { tokens: 10000000 }
  defaults:
    agent: openai
    tools: [read, edit]
  steps:
    - id: plan
      skills: [feature_planning]
      tools: [read]
      scope: []
      description: |
        Plan this feature for two people who will work at the same time, one in backend/ and one in frontend/.

        {feature}
      expectedOutput: The contract between the two sides, each side's tasks, and the acceptance checks.

    - id: backend
      dependsOn: [plan]
      scope: [backend]
      description: |
        Build the backend of this feature and its tests in backend/. Keep to the plan's contract to the letter: someone
        else is building the frontend against it now.

        {feature}
      expectedOutput: The files that you changed, and any place where you had to depart from the contract.

    - id: frontend
      dependsOn: [plan]
      scope: [frontend]
      description: |
        Build the frontend of this feature and its tests in frontend/. Keep to the plan's contract to the letter:
        someone else is building the backend against it now.

        {feature}
      expectedOutput: The files that you changed, and any place where you had to depart from the contract.

    - id: integrate
      dependsOn: [plan, backend, frontend]
      scope: [backend, frontend]
      description: |
        The two sides of this feature were written apart. Make them agree with each other and with the plan. Mend the
        code, and weaken no test.

        {feature}
      expectedOutput: What did not agree, and what you changed.
      acceptance: ['The command "{test_command}" passes.']
      verify: sh -c "$INPUT_TEST_COMMAND"
      onFailure: Ask

    - id: qa
      dependsOn: [plan, backend, frontend, integrate]
      skills: [pr_review]
      tools: [read]
      scope: []
      description: |
        Check the finished feature against each of the plan's acceptance checks. Read the code and the tests themselves,
        and take no report on trust. Fail it if a check is not met, or a test was weakened.

        {feature}
      outputSchema: { $ref: 'skillwave:scan-result' }

    - id: overrule
      dependsOn: [qa]
      when: steps.qa.output.status == "fail"
      approval: QA failed the feature. Push it to {branch} all the same? The findings are the output of the step "qa".

    - id: push
      dependsOn: [qa, overrule]
      scope: []
      secrets: [skillwave-env-push]
      run: |
        set -eu
        # With the base's date, a second attempt makes the same commit, and pushing that again is harmless.
        date=$(git log -1 --format=%cI)
        git add --all
        GIT_AUTHOR_DATE=$date GIT_COMMITTER_DATE=$date git commit --quiet --message "$INPUT_FEATURE" >&2
        helper='!f() { printf "username=%s\npassword=%s\n" "$GIT_USERNAME" "$GIT_PASSWORD"; }; f'
        git -c credential.helper= -c credential.helper="$helper" push --quiet origin "HEAD:refs/heads/$INPUT_BRANCH"
        echo "Pushed $(git rev-parse HEAD) to $INPUT_BRANCH."
