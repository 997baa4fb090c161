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
