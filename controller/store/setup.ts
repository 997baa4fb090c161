import { digestOf } from '../../core/digest.ts';
import type { Settings } from '../settings.ts';
import { Bucket } from './s3/bucket.ts';
import { Depot } from './s3/depot.ts';
import { RELAY_PORT, serveRelay } from './s3/relay.ts';

export interface Storage {
  /** The budgets, in bytes of etcd. */
  runBytes: number;
  installBytes: number;
  /** Three quarters of the install's where absent. */
  namespaceBytes?: number;
  checkpointRetentionMs: number;
  /** Where bodies go to S3. */
  depot?: Depot;
}

/** With S3, this starts the relay, which every replica serves. The install is known by its CA, which outlives upgrades. */
export function setUpStorage(settings: Settings, ca: string): Storage {
  const { SKILLWAVE_STORAGE: budgets, SKILLWAVE_S3: s3 } = settings;
  if (!s3) return budgets;
  const { SKILLWAVE_S3_ACCESS_KEY_ID: accessKeyId, SKILLWAVE_S3_SECRET_ACCESS_KEY: secretAccessKey } = settings;
  if (!accessKeyId || !secretAccessKey) {
    throw new Error('the Secret named by storage.s3.secret has an empty AWS_ACCESS_KEY_ID or AWS_SECRET_ACCESS_KEY');
  }
  const bucket = new Bucket({ ...s3, accessKeyId, secretAccessKey });
  serveRelay(RELAY_PORT, bucket);
  const relay = { namespace: settings.SKILLWAVE_NAMESPACE, service: `${settings.SKILLWAVE_NAME}-blobs` };
  return { ...budgets, depot: new Depot(bucket, digestOf(ca).slice(0, 16), relay) };
}
