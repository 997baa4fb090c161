import { z } from 'zod';
import type { Entry } from '../catalog.ts';
import { idField, listField, proseField } from './fields.ts';

/** What skills, MCP servers and tools have in common: the planner's fields, and the gates. */
export const commonSchema = z.object({
  id: idField,
  description: proseField,
  capabilities: proseField,
  good_for: proseField,
  planner_hint: proseField,
  user_goal_keywords: listField,
  match_keywords: listField,
  required_env: listField,
  required_env_any: listField,
  required_files: listField,
});

/** Where an entry stands. */
export interface Site {
  source: string;
  /** Judges one of `required_files`. */
  exists(file: string): boolean;
}

export function toEntry(fields: z.infer<typeof commonSchema>, site: Site): Entry {
  return {
    id: fields.id,
    source: site.source,
    description: fields.description ?? '',
    capabilities: fields.capabilities || undefined,
    goodFor: fields.good_for || undefined,
    plannerHint: fields.planner_hint || undefined,
    keywords: [...new Set([...fields.user_goal_keywords, ...fields.match_keywords])],
    gates: {
      requiredEnv: fields.required_env,
      requiredEnvAny: fields.required_env_any,
      missingFiles: fields.required_files.filter((file) => !site.exists(file)),
    },
  };
}
