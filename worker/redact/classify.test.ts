import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { findSecrets } from './classify.ts';
import { Mask } from './mask.ts';

const split = (variable: string) => variable.split(/=(.*)/s) as [string, string];

const UUID = '3f2b8c1e-9d4a-4b7e-8a21-6c5d0e9f1a37';
const SHA = '9fceb02d0ae598e95dc970b74767f19372d61af8';
const DIGEST = `sha256:${SHA}${SHA.slice(0, 24)}`;
const TOKEN = 'x9Qz3LmP7vRt2KwY8bNc';
const { publicKey, privateKey } = generateKeyPairSync('ed25519', {
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});
const certificate = publicKey.replaceAll('PUBLIC KEY', 'CERTIFICATE');

describe.each(['step secret', 'worker secret', 'shell'] as const)('in a %s', (origin) => {
  it.each([
    'ENVIRONMENT=production',
    'STAGE=pre-production',
    'TARGET=prod-eu-west-1',
    'TEAM=PlatformEngineering2026',
    'GREETING=Hello, dear customer',
    'RELEASE=v1.24.3-rc.1+build20260101',
    'INSTANCE=m5ad.24xlarge',
    'GIT_SHA=9fceb02d0ae598e95dc970b74767f19372d61af8',
    'TENANT_ID=3f2b8c1e-9d4a-4b7e-8a21-6c5d0e9f1a37',
    'AUTH_URL=https://auth.example.com',
    'TOKEN_ENDPOINT=https://login.example.com:8443/oauth2/token?scope=openid',
    'WEBHOOK_URL=https://example.com/hooks/deploy',
    'PROFILE=https://example.com:8080/users/@maria',
    'REMOTE=ssh://git@example.com/team/app.git',
    'SSH_KEY=id_ed25519',
    'SSH_KEY=~/.ssh/deploy',
    'TLS_PRIVATE_KEY=certs/server.key',
    'GOOGLE_APPLICATION_CREDENTIALS=/var/run/none/account.json',
    'API_KEY_HEADER=X-Api-Key',
    'apiKeyHeader=Authorization',
    'AUTH=basic',
    'AUTH_REDIRECT=dashboard',
    'KEY_VAULT=company-vault',
    'KMS_KEY_ID=3f2b8c1e-9d4a-4b7e-8a21-6c5d0e9f1a37',
    'SORT_KEY=created_at',
    'S3_KEY=reports/daily',
    'SECRET_NAME=database-login',
    'PASSWORD_MIN_LENGTH=1000',
    'PASSWORD_POLICY=standard',
    'LLM_MAX_TOKENS=100000000',
    'TOKEN_TTL=86400000',
    'TOKENIZER=cl100k_base',
    'KEYBOARD=us-international',
    'PASS_THRESHOLD=0.85',
    'ROTATE_PASSWORD=true',
    'PWD=/home/maria/app',
    'APP=token-service',
    'DEPLOYMENT=password-reset',
    'SLACK_CHANNEL=C04AB12CD3E',
    'AZURE_SUBSCRIPTION=3f2b8c1e-9d4a-4b7e-8a21-6c5d0e9f1a37',
    'ENV_KEY=production',
    'JIRA_KEY=PROJ',
    'TF_STATE_KEY=prod/terraform.tfstate',
    'SSH_KEY=deploy_key',
    'SSH_KEY=.ssh/github_ed25519',
    'IMAGE_PULL_SECRET=regcred',
    'AUTH=client_credentials',
    'NODE_PIN=20.19.0',
    'CI_COMMIT_MESSAGE=Fix password: reset flow',
    'PASSWORD_RESET_SUBJECT=Reset your password',
    'API_KEY_IN=header',
    'JWT_ALGO=RS256',
    'JWT_EXPIRES_IN=3600s',
    'CREDENTIALS_PROFILE=production',
    'BATCH=import-20260115-0001',
    `TENANT_ID_PROD=${UUID}`,
    `TENANT_GUID=${UUID}`,
    `clientid=${UUID}`,
    `CLOUDFLARE_ACCOUNT=${SHA.slice(0, 32)}`,
    `COMMIT_HASH=${SHA}`,
    `SENTRY_RELEASE=app@${SHA}`,
    `RUNNER=acme/api:1.2@${DIGEST}`,
    `RUNNER=docker://node:20@${DIGEST}`,
    `CONTAINER=acme/api:${SHA}`,
    'BUCKET_LOGS=cdk-hnb659fds-assets-123456789012-us-east-1',
    'MODEL_BIG=Qwen3-235B-A22B-Instruct-2507',
    'SUBNETS=subnet-0a1b2c3d4e5f67890,subnet-0a1b2c3d4e5f67891',
    'DB_SECRET=arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-AbCdEf',
    'KMS_KEY=alias/prod',
    `JWT_VERIFY_KEY=${publicKey}`,
    `JWT_CERT=${certificate}${certificate}`,
    `CA_BUNDLE=${btoa(certificate)}`,
    `SSH_HOST_KEY=ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI${TOKEN} me@host`,
    `GPG_KEY=${SHA.toUpperCase()}`,
    'GIT_CONFIG_KEY_0=core.hooksPath',
    'JWT_AUD=production',
    'TOKEN_OWNER=deploy-bot',
    'SECRET_REGION_PROD=eu-west-1',
    'SEALED_SECRETS_SERVICE_PORT_HTTP=8080',
    'REPOSITORY=https://acme-platform-team@dev.azure.com/acme/app',
  ])('a plain setting is never masked: %s', (variable) => {
    expect(findSecrets(...split(variable), origin)).toEqual([]);
  });

  it.each([
    ['DB_PASSWORD=hunter2', 'hunter2'],
    ['DB_PASSWORD_USER_1=hunter2', 'hunter2'],
    ['DB_PASSWORD_OWNER=hunter2', 'hunter2'],
    [`TOKEN_HOST_1=${TOKEN}`, TOKEN],
    [`TOKEN_ADMIN_USER=${TOKEN}`, TOKEN],
    ['IMAGE_REGISTRY_LOGIN=me:hunter2', 'hunter2'],
    [`TLS_CERT=${certificate}${privateKey}`, privateKey.split('\n')[1]!],
    [`RELEASE=${btoa(privateKey)}`, privateKey.split('\n')[1]!],
    [`ENV_FILE=${btoa('STAGE=production\nDB_PASSWORD=hunter2')}`, 'hunter2'],
    [`DOCKER={"auths":{"ghcr.io":{"auth":"${btoa('me:hunter2')}"}}}`, 'hunter2'],
    ['CONFIG=[db]\npassword   = tiger', 'tiger'],
    ['CONFIG={ "password" : "tiger" }', 'tiger'],
    [`CONFIG=token: |\n  ${TOKEN}`, TOKEN],
    ['CONFIG=db:\n  password: correct horse battery', 'battery'],
    ['CONFIG=STAGE=production\nexport DB_PASSWORD=ab;c&tiger', 'tiger'],
    ['MAVEN=<server><id>a</id><password>tiger</password></server>', 'tiger'],
    [`GIT_CONFIG_VALUE_0=AUTHORIZATION: basic ${TOKEN}`, TOKEN],
    [`ARGS=--token ${TOKEN}`, TOKEN],
    ['PGPASSWORD=tiger', 'tiger'],
    ['MYSQL_PWD=swordfish', 'swordfish'],
    ['SMTP_PASS=correct horse', 'correct horse'],
    ['DB_PASSWORD_PROD=sunshine', 'sunshine'],
    ['clientSecret=letmein', 'letmein'],
    ['CARD_PIN=4711', '4711'],
    ['DB_PASSWORD=/Abc.def', '/Abc.def'],
    ['DB_PASSWORD_APP=hunter2', 'hunter2'],
    ['PASSWORD_FOR_USER=hunter2', 'hunter2'],
    ['REDIS_AUTH=sunshine99', 'sunshine99'],
    ['BASIC_LOGIN=me:hunter2', 'hunter2'],
    ['JIRA_KEY=abc123def456', 'abc123def456'],
    ['MNEMONIC=apple banana cherry', 'banana'],
    ['NETRC=machine example.com login me password hunter2', 'hunter2'],
    ['ARGS=-v --password hunter2', 'hunter2'],
    ['DSN=app:hunter2@tcp(db:3306)/app', 'hunter2'],
    ['NPM_TOKEN=my-test-token', 'my-test-token'],
    ['STRIPE_KEY=abc123def456', 'abc123def456'],
    ['AWS_SECRET_ACCESS_KEY=/k7MDENGbPxRfiCYz9Q2wJalrXUtnFEMI', '/k7MDENGbPxRfiCYz9Q2wJalrXUtnFEMI'],
    ['COSMOS_PRIMARY_KEY=x9Qz3LmP7vRt2KwY8bNc', 'x9Qz3LmP7vRt2KwY8bNc'],
    ['AUTH_HEADER=Bearer abc.def.123', 'abc.def.123'],
    [`UPSTREAM=ghp_${'a1'.repeat(18)}`, `ghp_${'a1'.repeat(18)}`],
    ['DATABASE_URL=postgres://app:hunter2@db/app', 'hunter2'],
    ['DATABASE_URL=postgres://app:p%40ss-word@db/app', 'p@ss-word'],
    ['DATABASE_URL=postgres://app:p@ss/w#rd@db/app', 'w#rd'],
    ['DATABASE_URL=postgres://app:pw@db/app', ':pw@'],
    ['CACHE=redis://:sunshine@cache:6379', 'sunshine'],
    ['MONGO=mongodb://app:swordfish@a:27017,b:27017/app', 'swordfish'],
    ['JDBC=jdbc:postgresql://db/app?user=app&password=tiger', 'tiger'],
    ['SQL=Server=db;User Id=app;Password=tiger;', 'tiger'],
    ['JAVA_OPTS=-Xmx1g -Ddb.password=tiger', 'tiger'],
    ['CONFIG={"stage":"production","db":{"password":"tiger"}}', 'tiger'],
    ['CONFIG=stage: production\ndb:\n  password: tiger', 'tiger'],
    ['NPMRC=//registry.example.com/:_authToken=abcd-efgh-1234', 'abcd-efgh-1234'],
    ['SLACK_WEBHOOK_URL=https://hooks.example.com/services/T01/B02/x9Qz3LmP7vRt2KwY8bNc', 'x9Qz3LmP7vRt2KwY8bNc'],
  ])('a real secret is masked: %s', (variable, secret) => {
    const [name, value] = split(variable);
    const shown = new Mask(findSecrets(name, value, origin)).text(value.includes(secret) ? value : secret);
    expect(shown).toContain('[masked]');
    expect(shown).not.toContain(secret);
  });
});

it.each(['x9Qz3LmP7vRt2KwY8bNc', 'Tr0ub4dor&3', 's3cr3t-valu3s', 'my-secret-1', 'ABCD-1234-EFGH-5678'])(
  'masks %s in a Secret under any name',
  (value) => {
    expect(findSecrets('ACME', value, 'step secret')).toEqual([value]);
  },
);

it('leaves the settings in a file of credentials alone', () => {
  const file = 'ENVIRONMENT=production\nREGION=europe-west-1\nDB_PASSWORD=hunter2';
  const mask = new Mask(findSecrets('CREDENTIALS', file, 'step secret'));
  expect(mask.text('ENVIRONMENT=production, hunter2')).toBe('ENVIRONMENT=production, [masked]');
});

it("masks a generated value under any name in a Secret's file, and leaves its ids alone", () => {
  const settings = `TENANT_ID=${UUID}\nCOMMIT=${SHA}\nREGION=europe-west-1`;
  expect(findSecrets('.env', `${settings}\nACME=${TOKEN}`, 'step secret')).toEqual([TOKEN]);
});
