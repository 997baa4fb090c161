/** What an install gives every worker, with nothing set. */
export const template = {
  image: 'skillwave',
  pullPolicy: 'Never',
  pullSecrets: [],
  resources: {},
  toolResources: {},
  profiles: new Map(),
  controller: { address: 'controller:1', serverName: 'controller', ca: '' },
};
