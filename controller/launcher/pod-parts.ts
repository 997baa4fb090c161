import type { V1Container, V1VolumeMount } from '@kubernetes/client-node';

/** The worker and the tool container have the volume `work` here. */
export const WORK_DIR = '/skillwave/work';
export const SOCKET = `${WORK_DIR}/runner.sock`;

/** The user and group of Skillwave's own image. */
export const IMAGE_USER = 1000;

/** A container that meets the restricted Pod Security Standard. */
export function container(fields: V1Container): V1Container {
  return {
    ...fields,
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
}

export function mount(name: string, mountPath: string, access: 'read' | 'write'): V1VolumeMount {
  return { name, mountPath, readOnly: access === 'read' };
}
