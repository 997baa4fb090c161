# Generated from charts/skillwave by `npm run generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: skillwave-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: skillwave
  namespace: skillwave-system
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: skillwave
      app.kubernetes.io/instance: skillwave
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: skillwave
  namespace: skillwave-system
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: skillwave-shipped
  namespace: skillwave-system
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
    skillwave.dev/catalog: default
  annotations:
    skillwave.dev/shipped: "true"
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflows.skillwave.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: skillwave.dev
  scope: Namespaced
  names:
    kind: Workflow
    plural: workflows
    singular: workflow
    shortNames:
      - swf
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Steps
          type: string
          jsonPath: .status.progress
        - name: Health
          type: string
          jsonPath: .status.health
        - name: Reason
          type: string
          jsonPath: .status.reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: USD
          type: number
          jsonPath: .status.usage.usd
          priority: 1
        - name: Debt
          type: number
          jsonPath: .status.debt
          priority: 1
        - name: Template
          type: string
          jsonPath: .status.template
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: One run of a graph of steps, each executed by an agent with the skills that it names.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                templateRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The name of a WorkflowTemplate in the same namespace.
                  required:
                    - name
                  description: The template to run, instead of steps, source or goal. The other fields override the template's.
                rerun:
                  type: object
                  properties:
                    of:
                      type: string
                      pattern: ^[^\s/]+$
                      description: "The name of the past run: a Workflow in the same namespace, or a local run on the same machine."
                    from:
                      description: Steps to run again even if nothing has changed for them.
                      type: array
                      items:
                        type: string
                        minLength: 1
                    candidate:
                      description: A cluster catalog to merge over spec.catalog, for this run only.
                      type: string
                      pattern: ^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                    confirmed:
                      description: Runs scripts, and steps after a reused approval, again without first asking for approval.
                      type: boolean
                  required:
                    - of
                  description: Reuses the results of a past run's unchanged steps. Without steps, source, goal or templateRef, the other fields override that run's spec.
                catalog:
                  type: string
                  pattern: ^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                  description: The cluster catalog to use. Defaults to "default". Local runs use --catalog.
                model:
                  type: string
                  pattern: ^(echo|(echo|openai|anthropic|ollama|huggingface|vllm|jetstream|crewai)\/\S+)$
                  description: TYPE/NAME or echo. Overrides every agent's type and model, and runs steps that name no agent.
                inputs:
                  type: object
                  additionalProperties:
                    type: string
                    nullable: true
                  description: The value of each {name} placeholder. Null means that it must be given with --input.
                agents:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        minLength: 1
                        maxLength: 128
                        description: The name that steps use for this agent.
                      type:
                        description: The model provider, command for a coding agent, or echo for no model. Defaults to crewai.
                        type: string
                        enum:
                          - openai
                          - anthropic
                          - ollama
                          - huggingface
                          - vllm
                          - jetstream
                          - crewai
                          - echo
                          - command
                      command:
                        description: "For the type command: a coding agent's command line. It gets the prompt on standard input."
                        type: string
                        pattern: \S
                      model:
                        description: The model's name at its provider. Defaults to gpt-4o-mini.
                        type: string
                        minLength: 1
                      baseUrl:
                        description: The provider's URL, with or without /v1.
                        type: string
                        minLength: 1
                      apiKeyEnv:
                        description: The environment variable with the API key, instead of the provider's usual one.
                        type: string
                        pattern: ^[A-Za-z_]\w*$
                      role:
                        description: Who the agent is. Part of the system prompt.
                        type: string
                      goal:
                        description: What the agent aims for. Part of the system prompt.
                        type: string
                      backstory:
                        description: How the agent works. Part of the system prompt.
                        type: string
                      plannerHint:
                        description: Tells the planner when to choose this agent.
                        type: string
                      temperature:
                        description: The sampling temperature. Defaults to the provider's.
                        type: number
                        minimum: 0
                        maximum: 2
                      maxOutputTokens:
                        description: The maximum number of tokens in one reply.
                        type: integer
                        minimum: 0
                        exclusiveMinimum: true
                      contextWindow:
                        description: The model's context window in tokens, which limits skill text and triggers hand-offs. Defaults to a known model's.
                        type: integer
                        minimum: 0
                        exclusiveMinimum: true
                      price:
                        description: Dollars per million tokens. Defaults to a known model's list price.
                        type: object
                        properties:
                          input:
                            type: number
                            minimum: 0
                            description: Dollars per million input tokens.
                          output:
                            type: number
                            minimum: 0
                            description: Dollars per million output tokens, including reasoning.
                          cachedInput:
                            description: For tokens read from the provider's cache. Defaults to input.
                            type: number
                            minimum: 0
                          cacheWrite:
                            description: For tokens written to the provider's cache. Defaults to input.
                            type: number
                            minimum: 0
                          tiers:
                            description: Rates that apply to a whole call if its prompt exceeds the tier's threshold.
                            type: array
                            items:
                              type: object
                              properties:
                                above:
                                  type: integer
                                  minimum: 0
                                  exclusiveMinimum: true
                                  description: The threshold, in input tokens.
                                input:
                                  type: number
                                  minimum: 0
                                  description: Dollars per million input tokens.
                                output:
                                  type: number
                                  minimum: 0
                                  description: Dollars per million output tokens, including reasoning.
                                cachedInput:
                                  description: For tokens read from the provider's cache. Defaults to input.
                                  type: number
                                  minimum: 0
                                cacheWrite:
                                  description: For tokens written to the provider's cache. Defaults to input.
                                  type: number
                                  minimum: 0
                              required:
                                - above
                                - input
                                - output
                        required:
                          - input
                          - output
                      rateLimit:
                        description: A limit on the model's calls, across the namespace's runs.
                        type: object
                        properties:
                          requestsPerMinute:
                            description: The maximum number of model calls per minute.
                            type: integer
                            minimum: 1
                          tokensPerMinute:
                            description: The maximum number of input plus output tokens per minute.
                            type: integer
                            minimum: 1
                      fallback:
                        description: The id of the agent that takes over when the provider stays down.
                        type: string
                        minLength: 1
                    required:
                      - id
                  description: Inline agents. Each replaces a catalog agent with the same id.
                mcpProviders:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        minLength: 1
                        maxLength: 128
                        description: The name that steps use for this server.
                      description:
                        description: What the server is. Shown to the planner.
                        type: string
                      capabilities:
                        description: What the server can do. Shown to the planner.
                        type: string
                      goodFor:
                        description: The tasks that the server suits. Shown to the planner.
                        type: string
                      plannerHint:
                        description: Tells the planner when to choose this server.
                        type: string
                      keywords:
                        description: Words that are matched against the goal, to rank the server for the planner.
                        type: array
                        items:
                          type: string
                          minLength: 1
                      requiredEnv:
                        description: Environment variables that must all be set for the server to be used.
                        type: array
                        items:
                          type: string
                          minLength: 1
                      requiredEnvAny:
                        description: Environment variables of which at least one must be set.
                        type: array
                        items:
                          type: string
                          minLength: 1
                      stdio:
                        description: A server to start as a process. Use instead of streamableHttp.
                        type: object
                        properties:
                          command:
                            type: string
                            pattern: \S
                            description: The program. It runs in the tool container.
                          args:
                            description: Its arguments. Each ${VAR} is filled when the step runs.
                            type: array
                            items:
                              type: string
                          env:
                            description: Its variables. Each ${VAR} in a value is filled when the step runs.
                            type: object
                            additionalProperties:
                              type: string
                        required:
                          - command
                      streamableHttp:
                        description: A server to call over HTTP. Use instead of stdio.
                        type: object
                        properties:
                          url:
                            type: string
                            pattern: ^(https?:\/\/\S|\$\{)
                            description: The server's address. Each ${VAR} is filled when the step runs.
                          headers:
                            description: Sent with every request. Each ${VAR} in a value is filled when the step runs.
                            type: object
                            additionalProperties:
                              type: string
                        required:
                          - url
                    required:
                      - id
                  description: Inline MCP servers. Each replaces a catalog server with its id.
                workspace:
                  type: object
                  properties:
                    git:
                      description: The repository to start from. Without it, the workspace starts empty.
                      type: object
                      properties:
                        url:
                          type: string
                          pattern: \S
                          description: The repository URL, without credentials. May contain inputs.
                        ref:
                          description: A branch, tag or commit. May contain inputs. Defaults to the default branch.
                          type: string
                          pattern: ^[^-+\s:][^\s:]*$
                        secret:
                          description: "A Secret: username and password, or ssh-privatekey and known_hosts."
                          type: string
                          maxLength: 253
                          pattern: ^skillwave-env(-([-a-z0-9.]*[a-z0-9]))?$
                      required:
                        - url
                    skills:
                      description: A folder of skills in the repository, merged over the catalog.
                      type: string
                      pattern: \S
                  description: The files that the steps share. {} is an empty workspace.
                defaults:
                  type: object
                  properties:
                    dependsOn:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: The steps that must finish first. This step receives their outputs.
                    agent:
                      type: string
                      minLength: 1
                      description: The id of the agent that performs the step, from spec.agents or the catalog.
                    description:
                      type: string
                      pattern: \S
                      description: The task. Each {name} is replaced by the input of that name.
                    expectedOutput:
                      type: string
                      description: What a good answer looks like. May contain inputs.
                    run:
                      type: string
                      pattern: \S
                      description: A shell script to run instead of an agent. Inputs are $INPUT_NAME; stdout is the output.
                    approval:
                      type: string
                      pattern: \S
                      description: A question that a person must approve before the step runs. May contain inputs, or be the whole step.
                    when:
                      type: string
                      maxLength: 65536
                      pattern: \S
                      description: A CEL test of inputs, steps.ID.output and steps.ID.phase. False skips the step.
                    forEach:
                      type: string
                      maxLength: 65536
                      pattern: \S
                      description: A CEL list. The step runs once for each {item}, and outputs a list of results.
                    maxFailedItems:
                      type: integer
                      minimum: 0
                      maximum: 5000
                      description: How many forEach items may fail before the step fails. Defaults to 0.
                    skills:
                      description: The ids of the skills to put in the prompt, or the word auto to select them by the task.
                      x-kubernetes-preserve-unknown-fields: true
                    missingSkills:
                      type: string
                      enum:
                        - Fail
                        - Warn
                      description: Whether a skill that the catalog lacks is an error (the default), or is skipped with a warning.
                    skillsOnDemand:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: Ids or globs of skills that are only listed, for the model to load with read_skill.
                    mcpProviders:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: The ids of the MCP servers whose tools the agent may call.
                    tools:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: "The built-in tools that the agent may call: read, edit, shell, ask, delegate. None by default."
                    delegates:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: Agents that the delegate tool may use besides the step's own. Coding agents can't be used.
                    acceptance:
                      type: array
                      items:
                        type: string
                        pattern: \S
                      description: The acceptance criteria for the result. May contain inputs.
                    scope:
                      type: array
                      items:
                        type: string
                        pattern: \S
                      description: The files and folders that the step may change, relative to the workspace root. No globs. [] is read-only.
                    outputSchema:
                      type: object
                      properties: {}
                      x-kubernetes-preserve-unknown-fields: true
                      description: "The output's JSON Schema, or {$ref: skillwave:NAME} for a built-in one."
                    verify:
                      type: string
                      description: A shell script that must exit 0. A failure is sent back to the agent and uses a retry. "" disables an inherited one.
                    reviewer:
                      type: string
                      minLength: 1
                      description: The agent that reviews a suspect result before the step succeeds. Not a coding agent.
                    complexity:
                      type: string
                      enum:
                        - simple
                        - medium
                        - complex
                      description: Selects which skill resources load. By default, estimated from the task.
                    maxTurns:
                      type: integer
                      minimum: 1
                      maximum: 10000
                      description: The maximum number of model turns. Defaults to 50.
                    retries:
                      type: integer
                      minimum: 0
                      maximum: 100
                      description: How many times a failed attempt is retried. Defaults to 2.
                    onFailure:
                      type: string
                      enum:
                        - Fail
                        - Ask
                        - Continue
                      description: "What happens when no retry is left: Fail the run (the default), Ask a person, or Continue."
                    stallTimeout:
                      type: string
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                      description: How long the step may make no progress before it is Stalled. Defaults to 5m.
                    timeout:
                      type: string
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                      description: An attempt's time limit, such as 90s or 1h30m. Defaults to 1h.
                    startTimeout:
                      type: string
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                      description: The time limit for a pod to start, excluding waits for quota. Defaults to 10m.
                    dependencyOutputs:
                      type: string
                      enum:
                        - Whole
                        - Previous
                      description: Whole (the default) passes each dependency's full output. Previous truncates like agentic-orchestration.
                    image:
                      type: string
                      pattern: ^[A-Za-z0-9][\w.:/@+[\]-]*$
                      description: The tool container's image. It needs only a shell.
                    resources:
                      type: object
                      properties:
                        requests:
                          description: The amount of each resource to reserve.
                          type: object
                          additionalProperties:
                            description: A Kubernetes quantity, such as 2, 500m or 1Gi.
                            x-kubernetes-preserve-unknown-fields: true
                        limits:
                          description: The maximum amount of each resource.
                          type: object
                          additionalProperties:
                            description: A Kubernetes quantity, such as 2, 500m or 1Gi.
                            x-kubernetes-preserve-unknown-fields: true
                      description: The tool container's resource requests and limits.
                    secrets:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^skillwave-env-([-a-z0-9.]*[a-z0-9])$
                      description: Secrets named skillwave-env-NAME. Their keys become the tool container's environment variables.
                    profile:
                      type: string
                      minLength: 1
                      description: "A pod profile from the Helm values: service account, volumes, placement and runtime class. In defaults, it also applies to the plan, checkout and patch steps."
                  description: Default fields for all steps, including imported and planned ones.
                parallelism:
                  type: integer
                  minimum: 1
                  maximum: 5000
                  description: The maximum number of steps that run at once. Defaults to 20.
                timeout:
                  type: string
                  pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                  description: The time limit for the run, such as 4h. Time spent suspended does not count.
                budget:
                  type: object
                  properties:
                    usd:
                      description: The dollar limit. Every agent needs a price.
                      type: number
                      minimum: 0
                      exclusiveMinimum: true
                    tokens:
                      description: The token limit, for input plus output.
                      type: integer
                      minimum: 0
                      exclusiveMinimum: true
                  description: The spending limit. A run that reaches it becomes Blocked.
                pods:
                  type: string
                  enum:
                    - PerStep
                    - Shared
                  description: PerStep (the default) gives each attempt its own pod. With Shared, steps with no tool container and no profile share a few pods.
                ttlSecondsAfterFinished:
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  description: Deletes the Workflow this many seconds after it finishes. By default it is kept.
                planner:
                  type: string
                  minLength: 1
                  description: The agent that plans the goal. Defaults to defaults.agent. If neither defaults.agent nor model is set, it also performs the planned steps that name no agent.
                goal:
                  type: string
                  pattern: \S
                  description: What to achieve. The planner writes the steps. Use instead of steps or source.
                source:
                  type: string
                  description: "A document to import: agentic-orchestration's workflow YAML or planner JSON, or an oh-my-agent plan. Use instead of steps or goal."
                steps:
                  minItems: 1
                  maxItems: 5000
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        maxLength: 128
                        pattern: ^[\p{L}\p{N}][\p{L}\p{M}\p{N}_. -]*$
                        description: "The step's unique name: up to 128 letters, digits, spaces, _, - and dots, starting with a letter or digit."
                      dependsOn:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: The steps that must finish first. This step receives their outputs.
                      agent:
                        type: string
                        minLength: 1
                        description: The id of the agent that performs the step, from spec.agents or the catalog.
                      description:
                        type: string
                        pattern: \S
                        description: The task. Each {name} is replaced by the input of that name.
                      expectedOutput:
                        type: string
                        description: What a good answer looks like. May contain inputs.
                      run:
                        type: string
                        pattern: \S
                        description: A shell script to run instead of an agent. Inputs are $INPUT_NAME; stdout is the output.
                      approval:
                        type: string
                        pattern: \S
                        description: A question that a person must approve before the step runs. May contain inputs, or be the whole step.
                      when:
                        type: string
                        maxLength: 65536
                        pattern: \S
                        description: A CEL test of inputs, steps.ID.output and steps.ID.phase. False skips the step.
                      forEach:
                        type: string
                        maxLength: 65536
                        pattern: \S
                        description: A CEL list. The step runs once for each {item}, and outputs a list of results.
                      maxFailedItems:
                        type: integer
                        minimum: 0
                        maximum: 5000
                        description: How many forEach items may fail before the step fails. Defaults to 0.
                      skills:
                        description: The ids of the skills to put in the prompt, or the word auto to select them by the task.
                        x-kubernetes-preserve-unknown-fields: true
                      missingSkills:
                        type: string
                        enum:
                          - Fail
                          - Warn
                        description: Whether a skill that the catalog lacks is an error (the default), or is skipped with a warning.
                      skillsOnDemand:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: Ids or globs of skills that are only listed, for the model to load with read_skill.
                      mcpProviders:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: The ids of the MCP servers whose tools the agent may call.
                      tools:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: "The built-in tools that the agent may call: read, edit, shell, ask, delegate. None by default."
                      delegates:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: Agents that the delegate tool may use besides the step's own. Coding agents can't be used.
                      acceptance:
                        type: array
                        items:
                          type: string
                          pattern: \S
                        description: The acceptance criteria for the result. May contain inputs.
                      scope:
                        type: array
                        items:
                          type: string
                          pattern: \S
                        description: The files and folders that the step may change, relative to the workspace root. No globs. [] is read-only.
                      outputSchema:
                        type: object
                        properties: {}
                        x-kubernetes-preserve-unknown-fields: true
                        description: "The output's JSON Schema, or {$ref: skillwave:NAME} for a built-in one."
                      verify:
                        type: string
                        description: A shell script that must exit 0. A failure is sent back to the agent and uses a retry. "" disables an inherited one.
                      reviewer:
                        type: string
                        minLength: 1
                        description: The agent that reviews a suspect result before the step succeeds. Not a coding agent.
                      complexity:
                        type: string
                        enum:
                          - simple
                          - medium
                          - complex
                        description: Selects which skill resources load. By default, estimated from the task.
                      maxTurns:
                        type: integer
                        minimum: 1
                        maximum: 10000
                        description: The maximum number of model turns. Defaults to 50.
                      retries:
                        type: integer
                        minimum: 0
                        maximum: 100
                        description: How many times a failed attempt is retried. Defaults to 2.
                      onFailure:
                        type: string
                        enum:
                          - Fail
                          - Ask
                          - Continue
                        description: "What happens when no retry is left: Fail the run (the default), Ask a person, or Continue."
                      stallTimeout:
                        type: string
                        pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                        description: How long the step may make no progress before it is Stalled. Defaults to 5m.
                      timeout:
                        type: string
                        pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                        description: An attempt's time limit, such as 90s or 1h30m. Defaults to 1h.
                      startTimeout:
                        type: string
                        pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                        description: The time limit for a pod to start, excluding waits for quota. Defaults to 10m.
                      dependencyOutputs:
                        type: string
                        enum:
                          - Whole
                          - Previous
                        description: Whole (the default) passes each dependency's full output. Previous truncates like agentic-orchestration.
                      image:
                        type: string
                        pattern: ^[A-Za-z0-9][\w.:/@+[\]-]*$
                        description: The tool container's image. It needs only a shell.
                      resources:
                        type: object
                        properties:
                          requests:
                            description: The amount of each resource to reserve.
                            type: object
                            additionalProperties:
                              description: A Kubernetes quantity, such as 2, 500m or 1Gi.
                              x-kubernetes-preserve-unknown-fields: true
                          limits:
                            description: The maximum amount of each resource.
                            type: object
                            additionalProperties:
                              description: A Kubernetes quantity, such as 2, 500m or 1Gi.
                              x-kubernetes-preserve-unknown-fields: true
                        description: The tool container's resource requests and limits.
                      secrets:
                        type: array
                        items:
                          type: string
                          maxLength: 253
                          pattern: ^skillwave-env-([-a-z0-9.]*[a-z0-9])$
                        description: Secrets named skillwave-env-NAME. Their keys become the tool container's environment variables.
                      profile:
                        type: string
                        minLength: 1
                        description: "A pod profile from the Helm values: service account, volumes, placement and runtime class. In defaults, it also applies to the plan, checkout and patch steps."
                    required:
                      - id
                  description: The graph of steps. Use instead of source or goal.
              description: What to run. Set one of steps, source, goal and templateRef. A rerun needs none.
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: The spec of a Workflow is immutable. Create a new Workflow.
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - Pending
                    - Planning
                    - Running
                    - Blocked
                    - Suspended
                    - Succeeded
                    - Failed
                    - Cancelled
                  description: The run's phase.
                reason:
                  type: string
                  description: A CamelCase reason why the run is waiting or has ended.
                message:
                  type: string
                  description: Why the run is waiting or has ended, and how to fix it.
                progress:
                  type: string
                  description: Steps done out of the total. Each forEach item counts as a step.
                health:
                  type: string
                  enum:
                    - Failed
                    - Stalled
                    - Blocked
                    - Concern
                    - Healthy
                    - Waiting
                    - Complete
                  description: The worst health among the waves.
                startTime:
                  type: string
                  description: When the run started.
                  format: date-time
                completionTime:
                  type: string
                  description: When the run ended.
                  format: date-time
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: Complete if the run succeeded. Failed if it failed or was cancelled.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                        description: Whether the condition is true.
                      reason:
                        type: string
                        description: A CamelCase reason for the condition.
                      message:
                        type: string
                        description: A human-readable explanation.
                      lastTransitionTime:
                        type: string
                        description: When the condition last changed.
                        format: date-time
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: The conditions Complete and Failed, as on a Job.
                output:
                  type: string
                  description: The first KiB of the output. `skillwave output` prints all of it.
                outputBytes:
                  type: integer
                  description: The size of the whole output.
                usage:
                  type: object
                  properties:
                    inputTokens:
                      type: integer
                      description: Tokens sent to models.
                    outputTokens:
                      type: integer
                      description: Tokens received from models.
                    usd:
                      type: number
                      description: The cost in dollars. Absent if the cost of any call is unknown.
                  required:
                    - inputTokens
                    - outputTokens
                  description: The run's token usage and cost.
                budget:
                  type: object
                  properties:
                    usd:
                      type: number
                      description: The limit in dollars.
                    tokens:
                      type: integer
                      description: The limit in tokens.
                    chargedUsd:
                      type: number
                      description: Dollars counted against the limit. A call of unknown cost counts at its maximum.
                    chargedTokens:
                      type: integer
                      description: Tokens counted against the limit, in the same way.
                    suggestedUsd:
                      type: number
                      description: "Once the dollar limit is reached: a new limit that would let the run continue."
                    suggestedTokens:
                      type: integer
                      description: "Once the token limit is reached: a new limit that would let the run continue."
                  description: The run's budget, including any increase.
                debt:
                  type: number
                  description: The run's clarification debt, if any. The run is suspended when people's events add up to 80.
                template:
                  type: string
                  description: The WorkflowTemplate that the run was created from.
                waiting:
                  type: integer
                  description: The number of steps that are waiting for a person's reply.
                waves:
                  type: array
                  items:
                    type: object
                    properties:
                      wave:
                        type: integer
                        description: The depth in the graph, from 1.
                      health:
                        type: string
                        enum:
                          - Failed
                          - Stalled
                          - Blocked
                          - Concern
                          - Healthy
                          - Waiting
                          - Complete
                        description: The worst health among the wave's steps.
                      steps:
                        type: integer
                        description: The number of steps in the wave.
                      done:
                        type: integer
                        description: The number of those steps that are done.
                    required:
                      - wave
                      - health
                      - steps
                      - done
                  description: Up to 50 waves. If there are more, the least healthy are listed.
                steps:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        description: The step's id.
                      wave:
                        type: integer
                        description: The step's depth in the graph.
                      phase:
                        type: string
                        enum:
                          - Pending
                          - Running
                          - Succeeded
                          - Failed
                          - Skipped
                          - Cancelled
                        description: The step's phase.
                      health:
                        type: string
                        enum:
                          - Failed
                          - Stalled
                          - Blocked
                          - Concern
                          - Healthy
                          - Waiting
                          - Complete
                        description: The step's health.
                      since:
                        type: string
                        description: When its health last changed.
                        format: date-time
                      attempts:
                        type: integer
                        description: The number of attempts that have started.
                      turns:
                        type: integer
                        description: The number of model turns taken.
                      activity:
                        type: string
                        description: The call in progress, if it has lasted a few seconds.
                      contextPercent:
                        type: integer
                        description: The percentage of the model's context window in use.
                      changedFiles:
                        type: integer
                        description: The number of files that the step has changed.
                      continued:
                        type: boolean
                        description: True if the step failed and the workflow tolerates that.
                      usd:
                        type: number
                        description: The cost of its model calls in dollars. Absent if zero or unknown.
                      wait:
                        type: integer
                        description: Identifies the step's current wait for a person's reply. Use it as a RunCommand's wait.
                      debt:
                        type: number
                        description: The step's share of the clarification debt.
                      reason:
                        type: string
                        description: A CamelCase reason why the step is waiting or its last attempt failed.
                      message:
                        type: string
                        description: A human-readable explanation of the reason.
                    required:
                      - id
                      - wave
                      - phase
                      - health
                      - since
                      - attempts
                  description: "Up to 50 steps: those waiting for a person, then the least healthy. `skillwave get` shows all."
                fingerprints:
                  type: array
                  items:
                    type: object
                    properties:
                      fingerprint:
                        type: string
                        description: Identifies the set of skills and MCP servers.
                      skills:
                        type: array
                        items:
                          type: string
                        description: The skills' ids.
                      mcpProviders:
                        type: array
                        items:
                          type: string
                        description: The MCP servers' ids.
                      steps:
                        type: integer
                        description: How many steps ran to completion with this set.
                      succeeded:
                        type: integer
                        description: How many of them succeeded.
                      disputed:
                        type: integer
                        description: How many of those have a Concern, or a mistake that a person recorded.
                      retries:
                        type: integer
                        description: How many retries they used.
                    required:
                      - fingerprint
                      - skills
                      - mcpProviders
                      - steps
                      - succeeded
                      - disputed
                      - retries
                  description: "Once the run has ended: how its 10 most used sets of skills performed. Planners are shown the best."
                warnings:
                  type: array
                  items:
                    type: string
                  description: Up to 20 warnings about what was truncated, skipped or ignored.
                storage:
                  type: object
                  properties:
                    bytes:
                      type: integer
                      description: The size of the run's records and blobs in etcd.
                    deleteAfter:
                      type: string
                      description: When the Workflow will be deleted, according to ttlSecondsAfterFinished.
                      format: date-time
                    checkpointsExpired:
                      type: boolean
                      description: Whether the transcripts were deleted because of their age.
                  required:
                    - bytes
                  description: The storage that the run uses, and its retention.
                catalog:
                  type: object
                  properties:
                    digest:
                      type: string
                      description: The snapshot's content digest.
                    parts:
                      type: array
                      items:
                        type: string
                      description: The snapshot's parts. They are kept as long as a Workflow lists them.
                  required:
                    - digest
                    - parts
                  description: The catalog snapshot that the run is pinned to.
              required:
                - phase
              description: A summary of the run, limited in size.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflowtemplates.skillwave.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: skillwave.dev
  scope: Namespaced
  names:
    kind: WorkflowTemplate
    plural: workflowtemplates
    singular: workflowtemplate
    shortNames:
      - swft
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Schedule
          type: string
          jsonPath: .spec.schedule.cron
        - name: Zone
          type: string
          jsonPath: .spec.schedule.timeZone
        - name: Last
          type: date
          jsonPath: .status.lastScheduleTime
        - name: Next
          type: string
          jsonPath: .status.nextScheduleTime
        - name: Reason
          type: string
          jsonPath: .status.reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: A reusable workflow, which Workflows refer to or a schedule starts.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                catalog:
                  type: string
                  pattern: ^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                  description: The cluster catalog to use. Defaults to "default". Local runs use --catalog.
                model:
                  type: string
                  pattern: ^(echo|(echo|openai|anthropic|ollama|huggingface|vllm|jetstream|crewai)\/\S+)$
                  description: TYPE/NAME or echo. Overrides every agent's type and model, and runs steps that name no agent.
                inputs:
                  type: object
                  additionalProperties:
                    type: string
                    nullable: true
                  description: The value of each {name} placeholder. Null means that it must be given with --input.
                agents:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        minLength: 1
                        maxLength: 128
                        description: The name that steps use for this agent.
                      type:
                        description: The model provider, command for a coding agent, or echo for no model. Defaults to crewai.
                        type: string
                        enum:
                          - openai
                          - anthropic
                          - ollama
                          - huggingface
                          - vllm
                          - jetstream
                          - crewai
                          - echo
                          - command
                      command:
                        description: "For the type command: a coding agent's command line. It gets the prompt on standard input."
                        type: string
                        pattern: \S
                      model:
                        description: The model's name at its provider. Defaults to gpt-4o-mini.
                        type: string
                        minLength: 1
                      baseUrl:
                        description: The provider's URL, with or without /v1.
                        type: string
                        minLength: 1
                      apiKeyEnv:
                        description: The environment variable with the API key, instead of the provider's usual one.
                        type: string
                        pattern: ^[A-Za-z_]\w*$
                      role:
                        description: Who the agent is. Part of the system prompt.
                        type: string
                      goal:
                        description: What the agent aims for. Part of the system prompt.
                        type: string
                      backstory:
                        description: How the agent works. Part of the system prompt.
                        type: string
                      plannerHint:
                        description: Tells the planner when to choose this agent.
                        type: string
                      temperature:
                        description: The sampling temperature. Defaults to the provider's.
                        type: number
                        minimum: 0
                        maximum: 2
                      maxOutputTokens:
                        description: The maximum number of tokens in one reply.
                        type: integer
                        minimum: 0
                        exclusiveMinimum: true
                      contextWindow:
                        description: The model's context window in tokens, which limits skill text and triggers hand-offs. Defaults to a known model's.
                        type: integer
                        minimum: 0
                        exclusiveMinimum: true
                      price:
                        description: Dollars per million tokens. Defaults to a known model's list price.
                        type: object
                        properties:
                          input:
                            type: number
                            minimum: 0
                            description: Dollars per million input tokens.
                          output:
                            type: number
                            minimum: 0
                            description: Dollars per million output tokens, including reasoning.
                          cachedInput:
                            description: For tokens read from the provider's cache. Defaults to input.
                            type: number
                            minimum: 0
                          cacheWrite:
                            description: For tokens written to the provider's cache. Defaults to input.
                            type: number
                            minimum: 0
                          tiers:
                            description: Rates that apply to a whole call if its prompt exceeds the tier's threshold.
                            type: array
                            items:
                              type: object
                              properties:
                                above:
                                  type: integer
                                  minimum: 0
                                  exclusiveMinimum: true
                                  description: The threshold, in input tokens.
                                input:
                                  type: number
                                  minimum: 0
                                  description: Dollars per million input tokens.
                                output:
                                  type: number
                                  minimum: 0
                                  description: Dollars per million output tokens, including reasoning.
                                cachedInput:
                                  description: For tokens read from the provider's cache. Defaults to input.
                                  type: number
                                  minimum: 0
                                cacheWrite:
                                  description: For tokens written to the provider's cache. Defaults to input.
                                  type: number
                                  minimum: 0
                              required:
                                - above
                                - input
                                - output
                        required:
                          - input
                          - output
                      rateLimit:
                        description: A limit on the model's calls, across the namespace's runs.
                        type: object
                        properties:
                          requestsPerMinute:
                            description: The maximum number of model calls per minute.
                            type: integer
                            minimum: 1
                          tokensPerMinute:
                            description: The maximum number of input plus output tokens per minute.
                            type: integer
                            minimum: 1
                      fallback:
                        description: The id of the agent that takes over when the provider stays down.
                        type: string
                        minLength: 1
                    required:
                      - id
                  description: Inline agents. Each replaces a catalog agent with the same id.
                mcpProviders:
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        minLength: 1
                        maxLength: 128
                        description: The name that steps use for this server.
                      description:
                        description: What the server is. Shown to the planner.
                        type: string
                      capabilities:
                        description: What the server can do. Shown to the planner.
                        type: string
                      goodFor:
                        description: The tasks that the server suits. Shown to the planner.
                        type: string
                      plannerHint:
                        description: Tells the planner when to choose this server.
                        type: string
                      keywords:
                        description: Words that are matched against the goal, to rank the server for the planner.
                        type: array
                        items:
                          type: string
                          minLength: 1
                      requiredEnv:
                        description: Environment variables that must all be set for the server to be used.
                        type: array
                        items:
                          type: string
                          minLength: 1
                      requiredEnvAny:
                        description: Environment variables of which at least one must be set.
                        type: array
                        items:
                          type: string
                          minLength: 1
                      stdio:
                        description: A server to start as a process. Use instead of streamableHttp.
                        type: object
                        properties:
                          command:
                            type: string
                            pattern: \S
                            description: The program. It runs in the tool container.
                          args:
                            description: Its arguments. Each ${VAR} is filled when the step runs.
                            type: array
                            items:
                              type: string
                          env:
                            description: Its variables. Each ${VAR} in a value is filled when the step runs.
                            type: object
                            additionalProperties:
                              type: string
                        required:
                          - command
                      streamableHttp:
                        description: A server to call over HTTP. Use instead of stdio.
                        type: object
                        properties:
                          url:
                            type: string
                            pattern: ^(https?:\/\/\S|\$\{)
                            description: The server's address. Each ${VAR} is filled when the step runs.
                          headers:
                            description: Sent with every request. Each ${VAR} in a value is filled when the step runs.
                            type: object
                            additionalProperties:
                              type: string
                        required:
                          - url
                    required:
                      - id
                  description: Inline MCP servers. Each replaces a catalog server with its id.
                workspace:
                  type: object
                  properties:
                    git:
                      description: The repository to start from. Without it, the workspace starts empty.
                      type: object
                      properties:
                        url:
                          type: string
                          pattern: \S
                          description: The repository URL, without credentials. May contain inputs.
                        ref:
                          description: A branch, tag or commit. May contain inputs. Defaults to the default branch.
                          type: string
                          pattern: ^[^-+\s:][^\s:]*$
                        secret:
                          description: "A Secret: username and password, or ssh-privatekey and known_hosts."
                          type: string
                          maxLength: 253
                          pattern: ^skillwave-env(-([-a-z0-9.]*[a-z0-9]))?$
                      required:
                        - url
                    skills:
                      description: A folder of skills in the repository, merged over the catalog.
                      type: string
                      pattern: \S
                  description: The files that the steps share. {} is an empty workspace.
                defaults:
                  type: object
                  properties:
                    dependsOn:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: The steps that must finish first. This step receives their outputs.
                    agent:
                      type: string
                      minLength: 1
                      description: The id of the agent that performs the step, from spec.agents or the catalog.
                    description:
                      type: string
                      pattern: \S
                      description: The task. Each {name} is replaced by the input of that name.
                    expectedOutput:
                      type: string
                      description: What a good answer looks like. May contain inputs.
                    run:
                      type: string
                      pattern: \S
                      description: A shell script to run instead of an agent. Inputs are $INPUT_NAME; stdout is the output.
                    approval:
                      type: string
                      pattern: \S
                      description: A question that a person must approve before the step runs. May contain inputs, or be the whole step.
                    when:
                      type: string
                      maxLength: 65536
                      pattern: \S
                      description: A CEL test of inputs, steps.ID.output and steps.ID.phase. False skips the step.
                    forEach:
                      type: string
                      maxLength: 65536
                      pattern: \S
                      description: A CEL list. The step runs once for each {item}, and outputs a list of results.
                    maxFailedItems:
                      type: integer
                      minimum: 0
                      maximum: 5000
                      description: How many forEach items may fail before the step fails. Defaults to 0.
                    skills:
                      description: The ids of the skills to put in the prompt, or the word auto to select them by the task.
                      x-kubernetes-preserve-unknown-fields: true
                    missingSkills:
                      type: string
                      enum:
                        - Fail
                        - Warn
                      description: Whether a skill that the catalog lacks is an error (the default), or is skipped with a warning.
                    skillsOnDemand:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: Ids or globs of skills that are only listed, for the model to load with read_skill.
                    mcpProviders:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: The ids of the MCP servers whose tools the agent may call.
                    tools:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: "The built-in tools that the agent may call: read, edit, shell, ask, delegate. None by default."
                    delegates:
                      type: array
                      items:
                        type: string
                        minLength: 1
                      description: Agents that the delegate tool may use besides the step's own. Coding agents can't be used.
                    acceptance:
                      type: array
                      items:
                        type: string
                        pattern: \S
                      description: The acceptance criteria for the result. May contain inputs.
                    scope:
                      type: array
                      items:
                        type: string
                        pattern: \S
                      description: The files and folders that the step may change, relative to the workspace root. No globs. [] is read-only.
                    outputSchema:
                      type: object
                      properties: {}
                      x-kubernetes-preserve-unknown-fields: true
                      description: "The output's JSON Schema, or {$ref: skillwave:NAME} for a built-in one."
                    verify:
                      type: string
                      description: A shell script that must exit 0. A failure is sent back to the agent and uses a retry. "" disables an inherited one.
                    reviewer:
                      type: string
                      minLength: 1
                      description: The agent that reviews a suspect result before the step succeeds. Not a coding agent.
                    complexity:
                      type: string
                      enum:
                        - simple
                        - medium
                        - complex
                      description: Selects which skill resources load. By default, estimated from the task.
                    maxTurns:
                      type: integer
                      minimum: 1
                      maximum: 10000
                      description: The maximum number of model turns. Defaults to 50.
                    retries:
                      type: integer
                      minimum: 0
                      maximum: 100
                      description: How many times a failed attempt is retried. Defaults to 2.
                    onFailure:
                      type: string
                      enum:
                        - Fail
                        - Ask
                        - Continue
                      description: "What happens when no retry is left: Fail the run (the default), Ask a person, or Continue."
                    stallTimeout:
                      type: string
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                      description: How long the step may make no progress before it is Stalled. Defaults to 5m.
                    timeout:
                      type: string
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                      description: An attempt's time limit, such as 90s or 1h30m. Defaults to 1h.
                    startTimeout:
                      type: string
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                      description: The time limit for a pod to start, excluding waits for quota. Defaults to 10m.
                    dependencyOutputs:
                      type: string
                      enum:
                        - Whole
                        - Previous
                      description: Whole (the default) passes each dependency's full output. Previous truncates like agentic-orchestration.
                    image:
                      type: string
                      pattern: ^[A-Za-z0-9][\w.:/@+[\]-]*$
                      description: The tool container's image. It needs only a shell.
                    resources:
                      type: object
                      properties:
                        requests:
                          description: The amount of each resource to reserve.
                          type: object
                          additionalProperties:
                            description: A Kubernetes quantity, such as 2, 500m or 1Gi.
                            x-kubernetes-preserve-unknown-fields: true
                        limits:
                          description: The maximum amount of each resource.
                          type: object
                          additionalProperties:
                            description: A Kubernetes quantity, such as 2, 500m or 1Gi.
                            x-kubernetes-preserve-unknown-fields: true
                      description: The tool container's resource requests and limits.
                    secrets:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^skillwave-env-([-a-z0-9.]*[a-z0-9])$
                      description: Secrets named skillwave-env-NAME. Their keys become the tool container's environment variables.
                    profile:
                      type: string
                      minLength: 1
                      description: "A pod profile from the Helm values: service account, volumes, placement and runtime class. In defaults, it also applies to the plan, checkout and patch steps."
                  description: Default fields for all steps, including imported and planned ones.
                parallelism:
                  type: integer
                  minimum: 1
                  maximum: 5000
                  description: The maximum number of steps that run at once. Defaults to 20.
                timeout:
                  type: string
                  pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                  description: The time limit for the run, such as 4h. Time spent suspended does not count.
                budget:
                  type: object
                  properties:
                    usd:
                      description: The dollar limit. Every agent needs a price.
                      type: number
                      minimum: 0
                      exclusiveMinimum: true
                    tokens:
                      description: The token limit, for input plus output.
                      type: integer
                      minimum: 0
                      exclusiveMinimum: true
                  description: The spending limit. A run that reaches it becomes Blocked.
                pods:
                  type: string
                  enum:
                    - PerStep
                    - Shared
                  description: PerStep (the default) gives each attempt its own pod. With Shared, steps with no tool container and no profile share a few pods.
                ttlSecondsAfterFinished:
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                  description: Deletes the Workflow this many seconds after it finishes. By default it is kept.
                planner:
                  type: string
                  minLength: 1
                  description: The agent that plans the goal. Defaults to defaults.agent. If neither defaults.agent nor model is set, it also performs the planned steps that name no agent.
                goal:
                  type: string
                  pattern: \S
                  description: What to achieve. The planner writes the steps. Use instead of steps or source.
                source:
                  type: string
                  description: "A document to import: agentic-orchestration's workflow YAML or planner JSON, or an oh-my-agent plan. Use instead of steps or goal."
                steps:
                  minItems: 1
                  maxItems: 5000
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        maxLength: 128
                        pattern: ^[\p{L}\p{N}][\p{L}\p{M}\p{N}_. -]*$
                        description: "The step's unique name: up to 128 letters, digits, spaces, _, - and dots, starting with a letter or digit."
                      dependsOn:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: The steps that must finish first. This step receives their outputs.
                      agent:
                        type: string
                        minLength: 1
                        description: The id of the agent that performs the step, from spec.agents or the catalog.
                      description:
                        type: string
                        pattern: \S
                        description: The task. Each {name} is replaced by the input of that name.
                      expectedOutput:
                        type: string
                        description: What a good answer looks like. May contain inputs.
                      run:
                        type: string
                        pattern: \S
                        description: A shell script to run instead of an agent. Inputs are $INPUT_NAME; stdout is the output.
                      approval:
                        type: string
                        pattern: \S
                        description: A question that a person must approve before the step runs. May contain inputs, or be the whole step.
                      when:
                        type: string
                        maxLength: 65536
                        pattern: \S
                        description: A CEL test of inputs, steps.ID.output and steps.ID.phase. False skips the step.
                      forEach:
                        type: string
                        maxLength: 65536
                        pattern: \S
                        description: A CEL list. The step runs once for each {item}, and outputs a list of results.
                      maxFailedItems:
                        type: integer
                        minimum: 0
                        maximum: 5000
                        description: How many forEach items may fail before the step fails. Defaults to 0.
                      skills:
                        description: The ids of the skills to put in the prompt, or the word auto to select them by the task.
                        x-kubernetes-preserve-unknown-fields: true
                      missingSkills:
                        type: string
                        enum:
                          - Fail
                          - Warn
                        description: Whether a skill that the catalog lacks is an error (the default), or is skipped with a warning.
                      skillsOnDemand:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: Ids or globs of skills that are only listed, for the model to load with read_skill.
                      mcpProviders:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: The ids of the MCP servers whose tools the agent may call.
                      tools:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: "The built-in tools that the agent may call: read, edit, shell, ask, delegate. None by default."
                      delegates:
                        type: array
                        items:
                          type: string
                          minLength: 1
                        description: Agents that the delegate tool may use besides the step's own. Coding agents can't be used.
                      acceptance:
                        type: array
                        items:
                          type: string
                          pattern: \S
                        description: The acceptance criteria for the result. May contain inputs.
                      scope:
                        type: array
                        items:
                          type: string
                          pattern: \S
                        description: The files and folders that the step may change, relative to the workspace root. No globs. [] is read-only.
                      outputSchema:
                        type: object
                        properties: {}
                        x-kubernetes-preserve-unknown-fields: true
                        description: "The output's JSON Schema, or {$ref: skillwave:NAME} for a built-in one."
                      verify:
                        type: string
                        description: A shell script that must exit 0. A failure is sent back to the agent and uses a retry. "" disables an inherited one.
                      reviewer:
                        type: string
                        minLength: 1
                        description: The agent that reviews a suspect result before the step succeeds. Not a coding agent.
                      complexity:
                        type: string
                        enum:
                          - simple
                          - medium
                          - complex
                        description: Selects which skill resources load. By default, estimated from the task.
                      maxTurns:
                        type: integer
                        minimum: 1
                        maximum: 10000
                        description: The maximum number of model turns. Defaults to 50.
                      retries:
                        type: integer
                        minimum: 0
                        maximum: 100
                        description: How many times a failed attempt is retried. Defaults to 2.
                      onFailure:
                        type: string
                        enum:
                          - Fail
                          - Ask
                          - Continue
                        description: "What happens when no retry is left: Fail the run (the default), Ask a person, or Continue."
                      stallTimeout:
                        type: string
                        pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                        description: How long the step may make no progress before it is Stalled. Defaults to 5m.
                      timeout:
                        type: string
                        pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                        description: An attempt's time limit, such as 90s or 1h30m. Defaults to 1h.
                      startTimeout:
                        type: string
                        pattern: ^(\d+(\.\d+)?(ms|s|m|h|d))+$
                        description: The time limit for a pod to start, excluding waits for quota. Defaults to 10m.
                      dependencyOutputs:
                        type: string
                        enum:
                          - Whole
                          - Previous
                        description: Whole (the default) passes each dependency's full output. Previous truncates like agentic-orchestration.
                      image:
                        type: string
                        pattern: ^[A-Za-z0-9][\w.:/@+[\]-]*$
                        description: The tool container's image. It needs only a shell.
                      resources:
                        type: object
                        properties:
                          requests:
                            description: The amount of each resource to reserve.
                            type: object
                            additionalProperties:
                              description: A Kubernetes quantity, such as 2, 500m or 1Gi.
                              x-kubernetes-preserve-unknown-fields: true
                          limits:
                            description: The maximum amount of each resource.
                            type: object
                            additionalProperties:
                              description: A Kubernetes quantity, such as 2, 500m or 1Gi.
                              x-kubernetes-preserve-unknown-fields: true
                        description: The tool container's resource requests and limits.
                      secrets:
                        type: array
                        items:
                          type: string
                          maxLength: 253
                          pattern: ^skillwave-env-([-a-z0-9.]*[a-z0-9])$
                        description: Secrets named skillwave-env-NAME. Their keys become the tool container's environment variables.
                      profile:
                        type: string
                        minLength: 1
                        description: "A pod profile from the Helm values: service account, volumes, placement and runtime class. In defaults, it also applies to the plan, checkout and patch steps."
                    required:
                      - id
                  description: The graph of steps. Use instead of source or goal.
                schedule:
                  description: Starts runs on a schedule. Every input then needs a default.
                  type: object
                  properties:
                    cron:
                      type: string
                      description: "When to start a run, as in a CronJob: minute, hour, day, month and weekday, a macro such as @daily, or @every 90m. With six fields, the first is seconds."
                    timeZone:
                      description: The time zone of cron, such as Europe/Berlin. Defaults to UTC.
                      type: string
                    concurrencyPolicy:
                      description: If the previous run is unfinished, Allow starts another, Forbid does not, and Replace cancels it. Defaults to Forbid.
                      type: string
                      enum:
                        - Allow
                        - Forbid
                        - Replace
                    historyLimit:
                      description: The number of finished scheduled runs to keep. Defaults to 10.
                      type: integer
                      minimum: 0
                  required:
                    - cron
              description: What its runs do. Set exactly one of steps, source and goal.
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: The metadata.generation that this status reflects.
                reason:
                  type: string
                  description: A CamelCase reason why the schedule is not running, or skipped a run.
                message:
                  type: string
                  description: A human-readable explanation of the reason.
                lastScheduleTime:
                  type: string
                  description: The last scheduled time that was handled. No new run starts for it or before it.
                  format: date-time
                nextScheduleTime:
                  type: string
                  description: When the next run is due.
                  format: date-time
                lastRun:
                  type: string
                  description: The name of the last Workflow that the schedule started.
                active:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The Workflow's name.
                      uid:
                        type: string
                        description: The Workflow's metadata.uid.
                    required:
                      - name
                      - uid
                  description: The schedule's unfinished runs. A scheduled Workflow starts only once it is listed here.
                missed:
                  type: integer
                  description: The number of scheduled times that passed without a run.
                schedule:
                  type: string
                  description: The cron expression and time zone from which nextScheduleTime was computed.
              description: The state of its schedule.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runcommands.skillwave.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: skillwave.dev
  scope: Namespaced
  names:
    kind: RunCommand
    plural: runcommands
    singular: runcommand
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Workflow
          type: string
          jsonPath: .spec.workflow
        - name: Action
          type: string
          jsonPath: .spec.action
        - name: Step
          type: string
          jsonPath: .spec.step
        - name: Event
          type: string
          jsonPath: .spec.event
        - name: By
          type: string
          jsonPath: .spec.by
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A request to act on a run. Creating one needs no permission to edit Workflows.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                workflow:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                  description: The name of a Workflow in this namespace.
                runUid:
                  type: string
                  maxLength: 64
                  description: The Workflow's metadata.uid, so that the command can't affect a later run of the same name.
                action:
                  type: string
                  enum:
                    - Cancel
                    - Retry
                    - Suspend
                    - Resume
                    - Approve
                    - Reject
                    - Answer
                    - Feedback
                  description: Approve, Reject and Answer reply to a waiting step. Feedback rates any step. The others act on the run.
                step:
                  type: string
                  maxLength: 1024
                  description: The id of the step, for Approve, Reject, Answer and Feedback.
                wait:
                  description: "For Approve, Reject and Answer: the value of the Workflow's status.steps[].wait. The command is refused if that wait is over. If this is unset, it is refused if it repeats the step's latest decision."
                  type: integer
                  minimum: 0
                  exclusiveMinimum: true
                note:
                  type: string
                  maxLength: 16384
                  description: The answer, or a comment on another action. No agent sees a Feedback note.
                budget:
                  type: object
                  properties:
                    usd:
                      type: number
                      minimum: 0
                      exclusiveMinimum: true
                      description: The new limit in dollars.
                    tokens:
                      type: integer
                      minimum: 0
                      exclusiveMinimum: true
                      description: The new limit in tokens.
                  description: "For Resume: the run's new budget."
                event:
                  description: "For Feedback: what happened. For Answer and Reject: blocked, clarify, correct or redo, to override the default of clarify or redo."
                  type: string
                  enum:
                    - clarify
                    - correct
                    - redo
                    - blocked
                    - out_of_scope
                    - unread_charter
                    - false_negative
                    - missed_stub
                    - false_positive
                    - severity_mismatch
                    - good_catch
                repeated:
                  type: boolean
                  description: "For Feedback: counts the error 1.5 times. True by default if the step had this event before."
                undo:
                  type: boolean
                  description: "For Feedback: withdraws the step's latest event of this kind."
                by:
                  type: string
                  maxLength: 1024
                  description: Your user name, as `kubectl auth whoami` prints it. It is recorded in the log.
              required:
                - workflow
                - runUid
                - action
              description: What to do, and to which run.
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: The spec of a RunCommand is immutable. Create a new RunCommand.
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - Applied
                    - Refused
                  description: Whether the command took effect.
                message:
                  type: string
                  description: Why the command was refused.
              required:
                - phase
              description: Set once the command is applied or refused.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runrecords.skillwave.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: skillwave.dev
  scope: Namespaced
  names:
    kind: RunRecord
    plural: runrecords
    singular: runrecord
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Workflow
          type: string
          jsonPath: .metadata.ownerReferences[0].name
        - name: Sequence
          type: integer
          jsonPath: .spec.sequence
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: One commit of a run's log. The controller writes these.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                runUid:
                  type: string
                  description: The metadata.uid of the run's Workflow.
                sequence:
                  type: integer
                  description: The commit's position in the log, from 1.
                record:
                  type: string
                  description: The events of the commit, as JSON.
              required:
                - runUid
                - sequence
                - record
              description: One commit.
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: The spec of a RunRecord is immutable. Create a new RunRecord.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runblobs.skillwave.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: skillwave.dev
  scope: Namespaced
  names:
    kind: RunBlob
    plural: runblobs
    singular: runblob
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Workflow
          type: string
          jsonPath: .metadata.ownerReferences[0].name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A piece of a large output or checkpoint in a run's log. The controller writes these.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                runUid:
                  type: string
                  description: The metadata.uid of the run's Workflow.
                pieces:
                  type: integer
                  description: The number of RunBlobs that the blob is split into.
                packing:
                  type: string
                  description: "For a split blob: a prefix of its compressed digest, used to name the later pieces."
                data:
                  type: string
                  description: This piece of the blob, in base64.
              required:
                - runUid
                - pieces
                - data
              description: Up to 512 KiB of a compressed payload.
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: The spec of a RunBlob is immutable. Create a new RunBlob.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skillwave
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - skillwave.dev
    resources:
      - workflows
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
      - control
  - apiGroups:
      - skillwave.dev
    resources:
      - workflowtemplates
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - skillwave.dev
    resources:
      - workflows/status
      - workflowtemplates/status
      - runcommands/status
    verbs:
      - patch
  - apiGroups:
      - skillwave.dev
    resources:
      - runrecords
      - runblobs
      - runcommands
    verbs:
      - get
      - list
      - watch
      - create
      - delete
      - deletecollection
  - apiGroups:
      - batch
    resources:
      - jobs
    verbs:
      - get
      - list
      - watch
      - create
      - delete
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
      - create
      - delete
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - list
      - watch
      - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skillwave-tokens
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - authentication.k8s.io
    resources:
      - tokenreviews
    verbs:
      - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skillwave-view
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups:
      - skillwave.dev
    resources:
      - workflows
      - workflowtemplates
      - runcommands
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skillwave-edit
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups:
      - skillwave.dev
    resources:
      - workflows
      - workflowtemplates
    verbs:
      - get
      - list
      - watch
      - create
      - update
      - patch
      - delete
      - deletecollection
  - apiGroups:
      - skillwave.dev
    resources:
      - runcommands
    verbs:
      - get
      - list
      - watch
      - create
      - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skillwave-approver
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - skillwave.dev
    resources:
      - workflows
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - skillwave.dev
    resources:
      - runcommands
    verbs:
      - get
      - list
      - watch
      - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skillwave-outputs
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - skillwave.dev
    resources:
      - workflows
      - runrecords
      - runblobs
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skillwave
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: skillwave
subjects:
  - kind: ServiceAccount
    name: skillwave
    namespace: skillwave-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skillwave-tokens
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: skillwave-tokens
subjects:
  - kind: ServiceAccount
    name: skillwave
    namespace: skillwave-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skillwave
  namespace: skillwave-system
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - list
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - skillwave-ca
    verbs:
      - get
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - skillwave
    verbs:
      - get
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skillwave
  namespace: skillwave-system
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: skillwave
subjects:
  - kind: ServiceAccount
    name: skillwave
    namespace: skillwave-system
---
apiVersion: v1
kind: Service
metadata:
  name: skillwave
  namespace: skillwave-system
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
  ports:
    - name: grpc
      port: 7443
      targetPort: grpc
      appProtocol: tls
    - name: metrics
      port: 9090
      targetPort: metrics
      appProtocol: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: skillwave
  namespace: skillwave-system
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: skillwave
      app.kubernetes.io/instance: skillwave
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: skillwave
        app.kubernetes.io/name: skillwave
        app.kubernetes.io/version: 0.1.0
      annotations:
        prometheus.io/path: /metrics
        prometheus.io/port: "9090"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: skillwave
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: skillwave:0.1.0
          imagePullPolicy: IfNotPresent
          command:
            - node
            - /app/dist/controller.js
          env:
            - name: SKILLWAVE_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: SKILLWAVE_POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: SKILLWAVE_POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: SKILLWAVE_NAME
              value: skillwave
            - name: SKILLWAVE_WORKER_IMAGE
              value: skillwave:0.1.0
            - name: SKILLWAVE_WORKER_PULL_POLICY
              value: IfNotPresent
            - name: SKILLWAVE_WORKER_PULL_SECRETS
              value: "[]"
            - name: SKILLWAVE_WORKER_RESOURCES
              value: '{"limits":{"cpu":"2","memory":"512Mi"},"requests":{"cpu":"50m","memory":"128Mi"}}'
            - name: SKILLWAVE_WORKER_PODS
              value: '{"podAnnotations":{},"podLabels":{},"runAsUser":"auto"}'
            - name: SKILLWAVE_TOOL_RESOURCES
              value: '{"limits":{"cpu":"2","memory":"2Gi"},"requests":{"cpu":"50m","memory":"128Mi"}}'
            - name: SKILLWAVE_PROFILES
              value: "{}"
            - name: SKILLWAVE_WATCH_NAMESPACES
              value: "[]"
            - name: SKILLWAVE_LIMITS
              value: '{"pods":200,"podsPerNamespace":100,"preemption":true}'
            - name: SKILLWAVE_STORAGE
              value: '{"checkpointRetention":"7d","installBudget":"512Mi","runBudget":"64Mi"}'
            - name: SKILLWAVE_STATUS_OUTPUT
              value: "true"
            - name: SKILLWAVE_LOG_LEVEL
              value: info
          ports:
            - name: grpc
              containerPort: 7443
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              cpu: "2"
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: skillwave
                    app.kubernetes.io/instance: skillwave
                    app.kubernetes.io/component: controller
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: skillwave-commands
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - skillwave.dev
        apiVersions:
          - "*"
        resources:
          - runcommands
        operations:
          - CREATE
  validations:
    - expression: has(object.spec.by) && object.spec.by == request.userInfo.username
      messageExpression: "'spec.by must be your own user name. Write by: \"' + request.userInfo.username + '\"'"
      message: spec.by must be your own user name, as `kubectl auth whoami` prints it
      reason: Forbidden
    - expression: object.spec.action in ['Approve', 'Reject', 'Answer', 'Feedback'] || authorizer.group('skillwave.dev').resource('workflows').namespace(request.namespace).name(object.spec.workflow).check('control').allowed() || authorizer.group('skillwave.dev').resource('workflows').namespace(request.namespace).name(object.spec.workflow).check('update').allowed()
      message: you may approve, reject and answer, and give feedback. To cancel, retry, suspend or resume a run, you need the verb "update" or "control" on its Workflow
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: skillwave-commands
  labels:
    app.kubernetes.io/name: skillwave
    app.kubernetes.io/instance: skillwave
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: skillwave-commands
  validationActions:
    - Deny
