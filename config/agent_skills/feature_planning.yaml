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
