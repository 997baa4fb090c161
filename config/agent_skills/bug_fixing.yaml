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
