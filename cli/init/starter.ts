import { editorSchema } from '../../core/workflow/editor-schema.ts';
import { API_VERSION } from '../../core/workflow/manifest.ts';

export const WORKFLOW = 'workflow.yaml';
export const CATALOG = 'catalog';
export const SKILL = `${CATALOG}/agent_skills/release-notes/SKILL.md`;
export const SCHEMA = 'workflow.schema.json';

const workflow = `# yaml-language-server: $schema=./${SCHEMA}
#
#   skillwave run ${WORKFLOW} --catalog ${CATALOG}
#   skillwave run ${WORKFLOW} --catalog ${CATALOG} --model openai/gpt-4o-mini --input changes="$(git log -5)"
#
# On a cluster:
#
#   skillwave catalog push ${CATALOG}
#   skillwave submit ${WORKFLOW} --watch
apiVersion: ${API_VERSION}
kind: Workflow
metadata:
  name: announce
spec:
  inputs:
    changes: |-
      Exports can be scheduled.
      The option --out is renamed --output.
      Fixed a crash on empty files.
  agents:
    - id: writer
      # This type needs no key: it answers with its prompt. For a model, use --model, or write for instance
      # "type: openai" and "model: gpt-4o-mini".
      type: echo
      role: Technical writer
  defaults:
    agent: writer
  steps:
    - id: draft
      # From ${SKILL}, which is found only with --catalog ${CATALOG}.
      skills: [release-notes]
      description: |
        Write the release notes for these changes.

        {changes}
      expectedOutput: Release notes in Markdown.

    - id: announce
      # It starts when the draft is done, and is shown it.
      dependsOn: [draft]
      description: Announce the release to its users.
      expectedOutput: Two sentences, with what users must change first.
`;

const skill = `---
name: release-notes
description: Writes release notes from a list of changes. Use it when a release is to be described to its users.
---

# Release notes

1. Sort the changes under Breaking, Added and Fixed. Leave out a heading that has none.
2. Give each change one line, which says what a user will notice.
3. For a breaking change, say what to do about it.
4. Add nothing that the list of changes does not say.
`;

/** A new project's files, by their paths in it. */
export function starterFiles(): Record<string, string> {
  return { [WORKFLOW]: workflow, [SKILL]: skill, [SCHEMA]: `${JSON.stringify(editorSchema(), undefined, 2)}\n` };
}
