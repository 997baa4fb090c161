import { z } from 'zod';

/** A path from the workspace's root. Messages are the same for a scope and for the folder of skills. */
export const workspacePathSchema = z
  .string()
  .regex(/\S/, 'it is blank; give a path, or . for the root')
  .refine(
    (path) => !/^([/~]|[A-Za-z]:[/\\])|(^|\/)\.\.(\/|$)/.test(path),
    "give a path from the workspace's root, without .. or a leading /",
  )
  .refine((path) => !path.includes('*'), 'give a file or a folder such as src/api, and no glob')
  .refine((path) => !/[\\\p{Cc}]/u.test(path), 'put / between names, and use no control character');
