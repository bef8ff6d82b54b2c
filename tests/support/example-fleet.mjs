// Simulated sidecars with one of everything that the dashboard shows.
import { entry, startSimulatedSidecar } from './hub.mjs';

const ago = (seconds) => Date.now() - seconds * 1000;

const waiting = (seconds, host, team, fields) =>
  entry({
    raisedAt: ago(seconds),
    expiresAt: ago(seconds - 300),
    origin: `https://${host}.example.com`,
    labels: { team },
    ...fields,
  });

const ended = (seconds, host, outcome, by, fields) =>
  waiting(seconds, host, 'billing', { outcome, by, durationMs: (seconds % 50) * 1000, ...fields });

export function startExampleFleet() {
  const approval = (action, reason) => ({ mode: 'approval', action, reason });
  const sidecars = [
    {
      handoffs: [
        waiting(254, 'bank', 'billing', {
          reason: 'The bank wants the code that it sent by text',
          viewing: true,
        }),
      ],
      recent: [ended(138, 'git', 'resolved', 'human', { reason: 'A 2FA code is needed' })],
    },
    {
      handoffs: [
        waiting(
          171,
          'pay',
          'billing',
          approval('Pay €1,240.00 to Example Supplies', 'Invoice 2291 is over the limit of €500'),
        ),
        waiting(47, 'portal', 'support', {
          reason: 'The session has expired, and signing in needs a passkey',
        }),
      ],
      recent: [
        ended(
          412,
          'shop',
          'approved',
          'channel',
          approval('Order 40 toner cartridges', 'Over budget'),
        ),
        ended(1521, 'crm', 'denied', 'operator', {
          ...approval('Delete 312 contacts', 'Duplicates'),
          note: 'Export them first',
        }),
      ],
    },
    {
      handoffs: [
        waiting(96, 'carrier', 'logistics', {
          reason: 'A captcha blocks the tracking page',
          labels: { team: 'logistics', job: '4812' },
        }),
        waiting(
          9,
          'admin',
          'support',
          approval('Refund order 77310 in full', 'The customer reports a double charge'),
        ),
      ],
      recent: [
        ended(2400, 'tax', 'timeout', 'system', {
          reason: 'Choose the filing year',
          durationMs: 300_000,
        }),
      ],
    },
  ];
  return Promise.all(
    sidecars.map((state, n) => {
      const { labels } = state.handoffs[0];
      const agents = [
        { agentId: 'a1', connectedAt: ago(3000 - n * 900), client: 'Playwright/1.56.0', labels },
      ];
      return startSimulatedSidecar({ ...state, agents });
    }),
  );
}
