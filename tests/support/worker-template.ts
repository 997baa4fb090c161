/** The worker template of an install, with minimal values. */
export const template = {
  image: 'skillwave',
  pullPolicy: 'Never',
  pullSecrets: [],
  resources: {},
  toolResources: {},
  profiles: new Map(),
  controller: { address: 'controller:1', serverName: 'controller', ca: '' },
};
