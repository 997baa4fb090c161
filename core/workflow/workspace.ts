import { z } from 'zod';
import type { WorkspaceSource } from '../run/assignment.ts';
import { holdsPassword, refFault, urlFault } from '../workspace/address.ts';
import { gitSecretSchema } from './container.ts';
import type { Findings } from './findings.ts';
import { workspacePathSchema } from './paths.ts';
import { fillInputs, isStandIn, placeholdersIn } from './placeholders.ts';

export const PASSWORD_RULE =
  'it holds a password or a user name, which every reader of the Workflow would see; put username and password in a Secret, and name that in workspace.git.secret';

/** No message quotes the address, as it may hold a password. */
const urlSchema = z
  .string()
  .regex(/\S/, "it is blank; give the repository's address")
  .refine((url) => !holdsPassword(url), PASSWORD_RULE)
  .refine(
    (url) => !/^-|^[\w+.-]+::|\p{Cc}/u.test(url),
    'give an address such as https://host/team/repo.git or git@host:team/repo.git',
  );

const refSchema = z.string().regex(/^[^-+\s:][^\s:]*$/, 'give a branch, a tag or a commit');

export const workspaceSchema = z.strictObject({
  git: z
    .strictObject({
      url: urlSchema.describe("The repository's address, without a password. It may hold inputs."),
      ref: refSchema
        .optional()
        .describe('A branch, tag or commit; it may hold inputs. The default is the default branch.'),
      secret: gitSecretSchema
        .optional()
        .describe('The Secret with username and password, or with ssh-privatekey and known_hosts.'),
    })
    .optional()
    .describe('The repository to start from. Without it, the workspace starts empty.'),
  skills: workspacePathSchema
    .optional()
    .describe("A folder of the repository whose skills are laid over the catalog's."),
});

/** Where a run's files come from, with its inputs filled and checked as if they had been written there. */
export function resolveWorkspace(
  { git, skills }: z.infer<typeof workspaceSchema>,
  inputs: Readonly<Record<string, string>>,
  findings: Findings,
): WorkspaceSource {
  if (!git) {
    const mend = 'Give spec.workspace.git, or run it with --workspace DIR.';
    if (skills !== undefined)
      findings.error(['workspace', 'skills'], `an empty workspace has no skills to read. ${mend}`);
    return {};
  }
  const fill = (name: 'url' | 'ref', text: string, schema: z.ZodType): string => {
    const filled = fillInputs(text, inputs).trim();
    if (placeholdersIn(text).some((input) => isStandIn(input, inputs[input]))) return filled;
    const [fault] = schema.safeParse(filled).error?.issues ?? [];
    const unusable = (name === 'url' ? urlFault : refFault)(filled);
    if (fault) {
      findings.error(
        ['workspace', 'git', name],
        `spec.workspace.git.${name} is not valid with its inputs: ${fault.message}.`,
      );
    } else if (unusable) {
      findings.error(['workspace', 'git', name], `spec.workspace.git.${name} ${unusable}`);
    }
    return filled;
  };
  const url = fill('url', git.url, urlSchema);
  return {
    git: { ...git, url, ...(git.ref !== undefined && { ref: fill('ref', git.ref, refSchema) }) },
    ...(skills !== undefined && { skills }),
  };
}
