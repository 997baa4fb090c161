import { z } from 'zod';
import { didYouMean } from '../../core/text.ts';

const kubernetesObject = z.record(z.string(), z.unknown());
const mounts = z.array(z.looseObject({ name: z.string(), mountPath: z.string() }));
const namedObjects = z.array(z.looseObject({ name: z.string() }));

/** Pod settings that only the install's operator may grant. A Workflow can select a profile, but not patch a pod. */
export const podProfileSchema = z.strictObject({
  namespaces: z.array(z.string()).min(1).describe('The namespaces whose Workflows may use it; "*" for all.'),
  serviceAccountName: z
    .string()
    .optional()
    .describe("The pod's service account, in the Workflow's namespace. Only the tool container gets its token."),
  volumes: namedObjects.optional().describe('Additional volumes of the pod.'),
  volumeMounts: mounts.optional().describe('Volume mounts of the tool container.'),
  nodeSelector: z.record(z.string(), z.string()).optional().describe("The pod's node selector."),
  tolerations: z.array(kubernetesObject).optional().describe("The pod's tolerations."),
  affinity: kubernetesObject.optional().describe("The pod's affinity."),
  runtimeClassName: z.string().optional().describe("The pod's RuntimeClass, such as gVisor."),
  priorityClassName: z.string().optional().describe("The pod's priority class."),
});

export type PodProfile = z.infer<typeof podProfileSchema>;
export type PodProfiles = ReadonlyMap<string, PodProfile>;

const allows = ({ namespaces }: PodProfile, namespace: string): boolean =>
  namespaces.includes(namespace) || namespaces.includes('*');

/** Returns an error message if the namespace may not use the profile. It never names another tenant's profile. */
export function checkPodProfile(profiles: PodProfiles, name: string, namespace: string): string | undefined {
  const allowed = [...profiles].filter(([, profile]) => allows(profile, namespace)).map(([each]) => each);
  if (allowed.includes(name)) return undefined;
  const advice = ` Add it to "profiles" in the chart's values, with "${namespace}" among its namespaces.`;
  return `this install has no profile "${name}" for the namespace "${namespace}".${didYouMean(name, allowed) || advice}`;
}
