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
