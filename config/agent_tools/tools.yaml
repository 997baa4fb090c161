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
