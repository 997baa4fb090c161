# Generated from config/ by `npm run generate`.
data:
  bug_fixing.md: |
    A fix is proved by a test that failed before it. Do only the part below that your task asks for.

    ### Reproduce

    1. Take from the report the input, what happened and what should have. Where one is missing, state what you assume.
    2. Write one test, in the style of its neighbours, that asserts the right result through the public interface.
    3. It must fail on that assertion. A test that fails on a bad import or a typo shows nothing.

    ### Mend

    1. Follow the failing value backwards to the first place where it is wrong. Mend it there, not where it is noticed.
    2. Look for the same mistake in the code around it and in its other callers.
    3. Change as little as removes the cause. Don't tidy, rename or special-case the test's input.
    4. Never delete, skip or loosen a test. If one is wrong, say so and leave it.

    ### Report

    Give the cause in one sentence, then each change. Say what you could not run or check.

    ### When NOT to use

    - Building something new
    - Judging a change that someone else wrote
  bug_fixing.yaml: |
    id: bug_fixing
    description: Reproduces a reported bug with a failing test, finds its cause, and makes the smallest fix that removes it.
    good_for: turning a bug report into a regression test; tracing a wrong result or a crash to its cause
    planner_hint: Attach to the steps that reproduce and mend a defect, not to the one that reviews the fix.
    user_goal_keywords:
      - fix a bug
      - bug fix
      - regression test
      - root cause
    content:
      file: bug_fixing.md
    inject:
      heading: '## Fixing a bug'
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
  feature_planning.md: |
    Those who build from your plan can't ask you or each other. Whatever it leaves open, they will settle in two ways.

    First read the code that is nearest to the feature, and keep to its names, layers and way of testing. Then write:

    1. **Contract.** Each call between the sides: its exact name or route, the type and unit of each field, one example, and
       each error. Say what an empty, absent or repeated value means.
    2. **Tasks.** For each side, the files to add or change and what each must do. No file belongs to both.
    3. **Acceptance checks.** What a user can do afterwards, each as an input and its result, with at least one failure.
    4. **Assumptions.** What the request left open and how you settled it, and what is left out.

    Plan the least that meets the request, and write no code beyond signatures.

    ### When NOT to use

    - A change that one person makes in one place
    - Building or reviewing the feature
  feature_planning.yaml: |
    id: feature_planning
    description: Plans a feature as a contract between its backend and frontend, so that both can be built at the same time.
    good_for: fixing an API contract before work starts; splitting a feature into tasks and acceptance checks
    planner_hint: Attach to the step that designs a feature, before the steps that build it.
    user_goal_keywords:
      - plan a feature
      - build a feature
      - api contract
    content:
      file: feature_planning.md
    inject:
      heading: '## Planning a feature'
  issue_triage.md: |
    Judge by the harm that the report describes, never by its tone or by the priority that it claims.

    | Kind     | The report says                                           |
    | -------- | --------------------------------------------------------- |
    | bug      | Something does not do what is documented, or what it did  |
    | feature  | It works as meant, and should do more or otherwise        |
    | question | Its author needs an answer, and no change                 |
    | unclear  | Too little to tell. Name the one fact that would tell it. |

    | Priority | When                                                                   |
    | -------- | ---------------------------------------------------------------------- |
    | urgent   | Data is lost or exposed, or most users can't work                      |
    | high     | A main task fails with no way round, or an upgrade broke what worked   |
    | normal   | There is a way round, or few are affected; most features and questions |
    | low      | Looks, wording, and wishes with no stated need                         |

    A possible security hole is urgent even when it is unproved. In the reason, cite the fact that decided it, and invent
    none.

    ### When NOT to use

    - Finding or mending the cause of a report
  issue_triage.yaml: |
    id: issue_triage
    description: Sorts a report from an issue tracker by its kind and priority, with a reason that can be checked.
    good_for: triaging new issues and tickets; deciding which report is worked on first
    planner_hint: Attach to a step that sorts reports, not to one that resolves them.
    user_goal_keywords:
      - triage
      - issue tracker
      - backlog
    content:
      file: issue_triage.md
    inject:
      heading: '## Triaging a report'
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
      - id: ask
        description: Asks a person a question. The step waits, for hours if need be, until it is answered.
        planner_hint: Give it only to a step that turns on a choice which the goal leaves open and only a person can make.
      - id: delegate
        description: Hands a part of the task to a subagent with a fresh context, which returns a short result.
        planner_hint: Give it to a step that must read far more than it reports. Work that is known now belongs in steps.
