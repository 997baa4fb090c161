import { MiB } from '../core/limits.ts';

/** The largest report. A checkpoint can hold a prompt with several dependencies' outputs. */
export const MAX_REPORT_BYTES = 48 * MiB;

/** grpc-js never notices a dead peer unless it is told to ping. */
export const keepalive = {
  'grpc.keepalive_time_ms': 10_000,
  'grpc.keepalive_timeout_ms': 20_000,
} as const;
