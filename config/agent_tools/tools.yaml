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
