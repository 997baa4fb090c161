/** The only AWS settings that a test runs with. The SDK then reads no file and never asks the metadata service. */
const CLEAN_AWS_ENV = {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
};

/** Replaces this process's AWS variables, which the SDK reads directly. Call it before creating an S3 client. */
export function resetAwsEnvironment(variables: Record<string, string> = {}): void {
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
  Object.assign(process.env, variables, CLEAN_AWS_ENV);
}
