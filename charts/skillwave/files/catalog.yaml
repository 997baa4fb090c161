# Generated from config/ by `npm run generate`.
data:
  echo_skill.yaml: |
    id: echo_skill
    description: Checks that skills reach the model, by asking for a marker in the reply.
    planner_hint: Only for testing an installation. It does nothing for real work.
    user_goal_keywords:
      - echo skill
      - skill smoke test
      - skills smoke test
    content:
      body: |
        Make the first line of your reply the marker SKILL_ECHO_OK, with nothing else on that line.
        Do the task from the second line on.
    inject:
      heading: '## Echo skill'
  pr_review.md: |
    Your job is to find what would hurt once this change is merged. Judge only what you were shown. If the diff itself is
    missing, say so and ask for it; do not review a description as if it were code.

    ### Read

    1. State in one sentence what the change is meant to do. Note anything in it that serves another purpose.
    2. Follow each changed path with a real value, then with the awkward ones: empty, absent, repeated, huge, concurrent.
    3. At each call that can fail, ask what has been written by then, who hears of it, and whether a retry is safe.
    4. Follow outside input to wherever it is used: queries, shells, file paths, URLs, logs. Look for a missing check of
       who is asking, and for secrets.
    5. Ask who depends on the old behaviour: callers, stored data, configuration, the previous version during a rollout.
    6. For each new behaviour, name the test that would fail if it were removed. Where there is none, that is a finding.

    ### Report

    Start with the verdict: **Approve**, **Approve with changes** or **Request changes**. Then list the findings, worst
    first. Give each:

    - its weight: _must fix_ (wrong results, lost data, a security hole, a broken caller) or _could improve_;
    - its file and line;
    - the input or sequence of events that shows it;
    - the smallest change that mends it.

    If you can't say how something fails, put it as a question. Leave layout to the formatter. End with what you could not
    check. A sound change gets a short approval, not invented findings.

    ### When NOT to use

    - Writing or fixing the code itself
    - Reviewing prose, contracts or designs that come with no code
  pr_review.yaml: |
    id: pr_review
    description: Reviews a pull request or a diff for defects, and gives a verdict with findings in order of harm.
    good_for: judging whether a change is safe to merge; finding bugs, missing tests and breaking changes in a diff
    planner_hint: Attach to a step that reads a code change and judges it, not to the step that writes the change.
    user_goal_keywords:
      - pull request
      - merge request
      - code review
      - review a diff
      - review this change
      - pr review
    content:
      file: pr_review.md
    inject:
      heading: '## Reviewing a pull request'
  providers.yaml: |
    # Agents that any workflow may name. A catalog of your own replaces one by giving the same id.
    agent_providers:
      - id: echo
        type: echo
        planner_hint: Uses no model and answers with its own prompt. Only for trying out a workflow, never for real work.

      - id: openai
        type: openai
        model: gpt-4o-mini
        role: Generalist
        goal: Do the task as it is asked, and say plainly what could not be done.
        planner_hint: A small hosted model for everyday writing, summaries and code. Needs OPENAI_API_KEY.

      - id: anthropic
        type: anthropic
        model: claude-sonnet-4-5
        role: Generalist
        goal: Do the task as it is asked, and say plainly what could not be done.
        planner_hint: A large hosted model for long documents, reviews and hard code. Needs ANTHROPIC_API_KEY.

      - id: ollama
        type: ollama
        model: llama3.2
        role: Generalist
        goal: Do the task as it is asked, and say plainly what could not be done.
        planner_hint: A small model on your own Ollama, at OLLAMA_HOST, for short tasks whose text must stay private.
  release_process.md: |
    A published version can't be taken back, so check first and publish last. Where the project has a release procedure of
    its own, that one wins. Never invent a version, a commit or a test result: name what you lack instead.

    ### Steps

    1. **List what changed** since the last release: `git log --oneline "$(git describe --tags --abbrev=0)"..HEAD`.
    2. **Choose the version** by the largest change.

       | The largest change                        | Raise | 1.4.2 becomes |
       | ----------------------------------------- | ----- | ------------- |
       | Fixes only                                | patch | 1.4.3         |
       | Something new, or something is deprecated | minor | 1.5.0         |
       | Existing users must change something      | major | 2.0.0         |

       If a patch was asked for and the list holds more than fixes, say so. Offer to branch from the last tag and
       cherry-pick the fixes.

    3. **Check the commit** to be released: a clean work tree, and a passing build and test run on that very commit.
    4. **Write the changelog** for the people who upgrade. Breaking changes come first, each with what to do about it, then
       additions, then fixes. Describe effects, not commits.
    5. **Set the version** everywhere it is written: manifest, lock file, chart, documentation. Commit that with the
       changelog and nothing else.
    6. **Tag and publish**: `git tag -a vX.Y.Z -m "vX.Y.Z"`, push the commit and then the tag, and build from the tag.
    7. **Install what was published** somewhere clean, and check that it starts and reports the new version.

    If a release turns out bad, mark it as withdrawn and release the next patch. Never move a tag or reuse a number.

    ### Report

    Give the version with its reason, the changelog entry, and the commands in order. Keep what was done apart from what a
    person must still do.
  release_process.yaml: |
    id: release_process
    description: Prepares a software release, from choosing the semantic version to the changelog, the tag and a way back.
    good_for: cutting a major, minor or patch release; shipping a hotfix; writing release notes
    planner_hint: Attach to steps that choose a version, write its changelog, or tag and publish it.
    user_goal_keywords:
      - release
      - cut a release
      - patch release
      - hotfix
      - changelog
      - bump the version
      - semantic version
      - semver
    content:
      file: release_process.md
    inject:
      heading: '## Cutting a release'
  tools.yaml: |
    # What the planner is told of the built-in tools.
    agent_tools:
      - id: read
        description: Reads, lists and searches the files of the workspace.
        planner_hint: Give it to every step that must look at files.
      - id: edit
        description: Creates and changes files in the workspace. Later steps get the changes.
        planner_hint: Give it together with read. Steps that run at the same time must change different files.
      - id: shell
        description: Runs shell commands in the workspace, such as builds, tests and a skill's scripts.
        planner_hint: Give it only to a step that must run something.
