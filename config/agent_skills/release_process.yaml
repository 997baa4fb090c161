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
