# Builds a feature in a private repository: two agents write the code and its tests side by side, a third makes the
# real tests pass, and a script pushes the branch. One Secret may only read, and only the last step gets the other.
#
#   kubectl create secret generic skillwave-env-git --from-literal=username=... --from-literal=password=...
#   kubectl create secret generic skillwave-env-push --from-literal=GIT_USERNAME=... --from-literal=GIT_PASSWORD=...
#   skillwave submit config/workflows/build_feature.yaml --input repository=URL --input feature=TEXT --watch
#
# On this machine, a Secret is a folder with a file for each key, such as secrets/skillwave-env-git/password:
#
#   skillwave run config/workflows/build_feature.yaml --input repository=URL --input feature=TEXT --secrets secrets
apiVersion: skillwave.dev/v1alpha1
kind: Workflow
metadata:
  name: build-feature
spec:
  inputs:
    repository: null
    feature: null
    base: main
    branch: skillwave/feature
    test_command: npm test
  workspace:
    git:
      url: '{repository}'
      ref: '{base}'
      secret: skillwave-env-git
  steps:
    - id: write-code
      agent: openai
      tools: [read, edit]
      scope: [src]
      description: |
        Implement this feature in src/. Someone else is writing its tests at the same time.

        {feature}
      expectedOutput: What you changed, in a few lines.

    - id: write-tests
      agent: openai
      tools: [read, edit]
      scope: [test]
      description: |
        Write tests for this feature in test/, from its description. Someone else is implementing it at the same time.

        {feature}
      expectedOutput: The cases that you covered.

    - id: integrate
      dependsOn: [write-code, write-tests]
      agent: openai
      tools: [read, edit]
      # The tests are outside it, so the only way to pass them is to mend the code.
      scope: [src]
      description: |
        The code and the tests of this feature were written apart. Make the code agree with the tests.

        {feature}
      acceptance: ['The command "{test_command}" passes.']
      verify: sh -c "$INPUT_TEST_COMMAND"

    - id: push
      dependsOn: [integrate]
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
