import { once } from 'node:events';
import { Agent, createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { createCertificateAuthority, issueServerCertificate } from '../../engine/rpc/certificates.ts';
import { createChatApi } from '../../worker/models/chat.ts';
import { resolveEndpoint } from '../../worker/models/providers.ts';
import { RemoteModel } from '../../worker/models/remote-model.ts';
import { fakeAttempt } from '../support/attempt.ts';
import { catchFailure, question } from '../support/model.ts';

it('calls a model over TLS, and sends nothing to one whose certificate it does not trust', async () => {
  const authority = await createCertificateAuthority();
  const { certificate: cert, key } = await issueServerCertificate(authority, 'model.test');
  let served = 0;
  const server = createServer({ cert, key }, (_, response) => {
    served++;
    response.end(JSON.stringify({ choices: [{ message: { content: 'Sunny.' }, finish_reason: 'stop' }] }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const agent = { id: 'writer', baseUrl: `https://127.0.0.1:${(server.address() as AddressInfo).port}` };
  const ask = (connections?: Agent) =>
    new RemoteModel(agent, { ...resolveEndpoint(agent, {}), connections }, createChatApi).call(
      { system: '', messages: [question] },
      fakeAttempt(),
    );

  expect(await catchFailure(ask())).toMatchObject({ retryable: false, message: expect.stringContaining('private CA') });
  expect(served).toBe(0);
  const trusting = new Agent({ ca: authority.certificate, servername: 'model.test' });
  expect((await ask(trusting)).parts).toEqual([{ type: 'text', text: 'Sunny.' }]);
});
