// Holds web/messages.d.ts and src/viewer/ to each other. tsc holds the viewer to the first, and here
// messages made from those types meet the real binary.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { within } from '../support/index.mjs';
import { openSeat } from '../support/seat.mjs';
import { CODE_WALL, startWalls } from '../support/walls.mjs';

const { raise } = await startWalls();

const file = fileURLToPath(new URL('../../web/messages.d.ts', import.meta.url));
const program = ts.createProgram([file], { strict: true, types: [], lib: ['lib.es5.d.ts'] });
const checker = program.getTypeChecker();
const exported = checker.getExportsOfModule(
  checker.getSymbolAtLocation(program.getSourceFile(file)),
);
const declared = (name) => checker.getDeclaredTypeOfSymbol(exported.find((s) => s.name === name));

const is = (type, flag) => !!(type.flags & ts.TypeFlags[flag]);
const fieldsOf = (type) =>
  type.getProperties().map((field) => ({
    name: field.name,
    type: checker.getNonNullableType(checker.getTypeOfSymbol(field)),
    optional: !!(field.flags & ts.SymbolFlags.Optional),
  }));

/** Values of `type` that between them have every field, every choice and every optional field absent. */
function examples(type) {
  if (type.isUnion()) return type.types.flatMap(examples);
  if (type.isLiteral()) return [type.value];
  if (is(type, 'BooleanLiteral')) return [checker.typeToString(type) === 'true'];
  if (is(type, 'String')) return ['a'];
  if (is(type, 'Number')) return [1];
  if (checker.isArrayType(type)) return examples(checker.getTypeArguments(type)[0]).map((v) => [v]);
  const fields = fieldsOf(type);
  const full = Object.fromEntries(fields.map(({ name, type }) => [name, examples(type)[0]]));
  const varied = fields.flatMap(({ name, type, optional }) =>
    [...examples(type).slice(1), ...(optional ? [undefined] : [])].map((value) => ({
      ...full,
      [name]: value,
    })),
  );
  return [full, ...varied];
}

/** Copies of `value`, each with one field spoiled. handback notices only in a field that it knows. */
function spoiled(value) {
  if (Array.isArray(value)) return spoiled(value[0]).map((item) => [item]);
  if (typeof value !== 'object') return [[[[]]]];
  return Object.keys(value).flatMap((name) =>
    spoiled(value[name]).map((bad) => ({ ...value, [name]: bad })),
  );
}

/** Whether `value` has all that `type` requires, and nothing else. */
function fits(value, type) {
  if (type.isUnion()) return type.types.some((choice) => fits(value, choice));
  if (type.isLiteral() || is(type, 'BooleanLiteral')) return value === examples(type)[0];
  if (is(type, 'String') || is(type, 'Number')) return typeof value === typeof examples(type)[0];
  if (checker.isArrayType(type)) {
    return Array.isArray(value) && value.every((v) => fits(v, checker.getTypeArguments(type)[0]));
  }
  const fields = fieldsOf(type);
  return (
    typeof value === 'object' &&
    Object.keys(value).every((name) => fields.some((field) => field.name === name)) &&
    fields.every(({ name, type, optional }) => (name in value ? fits(value[name], type) : optional))
  );
}

test('handback reads every message that the viewer can send, and every field of it', async (t) => {
  // A link that only watches decodes each message, and then refuses to carry it out.
  const { cdp } = await raise(t, CODE_WALL);
  await cdp.send('Handoff.cancel');
  const { liveURL } = await cdp.send('Browserless.liveURL', { interactable: false });
  let seat = await openSeat(liveURL);
  async function isRead(message) {
    seat.messages = [];
    seat.socket.send(JSON.stringify(message));
    if (message.type === 'leave') {
      await within(seat.closed, 'the socket to close');
      seat = await openSeat(liveURL);
    }
    seat.send('ping');
    await seat.next('pong', () => seat.all('pong').length > Number(message.type === 'ping'));
    return !seat.all('refused').some(({ code }) => code === 'invalid');
  }
  for (const message of examples(declared('Outgoing'))) {
    assert.ok(await isRead(message), `not read: ${JSON.stringify(message)}`);
    for (const bad of spoiled(message)) {
      assert.ok(!(await isRead(bad)), `a field is ignored: ${JSON.stringify(bad)}`);
    }
  }
});

test('what handback sends is what the viewer expects', async (t) => {
  const handoff = await raise(
    t,
    `${CODE_WALL}<button id="ask" onclick="prompt('Name?')">Ask</button>
    <select id="choose"><option>One</select><input id="file" type="file">`,
  );
  const seat = await openSeat(handoff.url);
  await seat.pictured();
  const click = ({ x, y }) => seat.click(x + 10, y + 10);
  click(handoff.at.code);
  await seat.next('focus', ({ field }) => field);
  seat.send('scanQr');
  await seat.next('qr');
  seat.send('copy');
  await seat.next('copied');
  for (const id of ['ask', 'choose', 'file']) {
    click(handoff.at[id]);
    seat.send('reply', { id: (await seat.next('prompt')).id, accept: false });
    await seat.next('promptClosed');
  }
  seat.send('nonsense');
  await seat.next('refused');
  await seat.answer();

  const approval = await raise(t, CODE_WALL, { options: { mode: 'approval', action: 'Pay' } });
  const approver = await openSeat(approval.url);
  await approver.next('shot', ({ image }) => image);

  const incoming = fieldsOf(declared('Incoming'));
  for (const { type, ...rest } of [...seat.messages, ...approver.messages]) {
    // The test's own seat keeps a shot's picture here.
    delete rest.image;
    const expected = incoming.find(({ name }) => name === type);
    assert.ok(expected && fits(rest, expected.type), `${type}: ${JSON.stringify(rest)}`);
  }
});
