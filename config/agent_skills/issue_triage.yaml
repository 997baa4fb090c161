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
