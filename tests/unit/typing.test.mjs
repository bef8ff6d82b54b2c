// Typing on its way from the box to handback, on a fake clock and fake sockets: what a change of the
// box's text means, which field it is for, and that it arrives once whatever the network does.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { trackAim } from '../../web/aim.js';
import { edits, isHalfMade } from '../../web/text-edits.js';

/** A seeded source of whole numbers below `limit`. */
const randomFrom = (seed) => (limit) => (seed = (seed * 48_271) % 2_147_483_647) % limit;

test('a change of the box becomes Backspaces and then text', () => {
  for (const [before, after, backspaces, text] of [
    ['48', '482', 0, '2'],
    ['482', '48', 1, ''],
    ['teh ', 'the ', 3, 'he '],
    ['jose', 'josé', 1, 'é'],
    ['a👨‍👩‍👧', 'a', 1, ''],
    ['🇩🇪🇫🇷', '🇩🇪', 1, ''],
    ['e\u0301', '', 2, ''],
    ['👍', '👍🏽', 1, '👍🏽'],
  ]) {
    assert.deepEqual(edits(before, after), { backspaces, text }, `${before} to ${after}`);
  }
});

test("only an IME's draft waits to be chosen", () => {
  assert.deepEqual(['にほ', '한', 'josé', 'иван'].map(isHalfMade), [true, true, false, false]);
});

const [USER, PASSWORD] = ['username', 'password'].map((kind) => ({ id: kind, kind }));
const text = (text) => ({ type: 'text', text });
const key = (key, action = 'press') => ({ type: 'key', action, key });

/** An aim with the keyboard in `USER`. `sent()` returns what went out since its last call. */
function setUpAim() {
  const log = [];
  const aim = trackAim((message) => log.push(message));
  aim.sawFocus(USER);
  let read = 0;
  const describe = (m) => m.text ?? m.key ?? `aim at ${m.field?.id ?? 'nothing'}`;
  return {
    aim,
    sent: () => log.slice(read, (read = log.length)).map(describe),
    echo: (rest) => aim.sawEcho({ seq: log.length, kept: 0, lost: false, ...rest }),
  };
}

test('typing names its field once, and again when the page moves the focus', () => {
  const { aim, sent } = setUpAim();
  aim.type(text('a'));
  aim.type(text('b'));
  aim.sawFocus(PASSWORD);
  aim.type(text('c'));
  assert.deepEqual(sent(), ['aim at username', 'a', 'b', 'aim at password', 'c']);
});

test('typing after a tap is for the tapped field, whatever older news says', () => {
  const { aim, sent, echo } = setUpAim();
  aim.type(text('me'));
  aim.press(PASSWORD, 'finger');
  echo({ seq: 2 });
  aim.sawFocus(USER);
  aim.type(text('secret'));
  assert.deepEqual(sent(), ['aim at username', 'me', 'aim at password', 'secret']);
  assert.deepEqual([aim.isSure(), aim.field()], [false, PASSWORD]);
});

test('after Tab the field is unknown until handback has dealt with the key', () => {
  const { aim, echo } = setUpAim();
  aim.type(key('Tab'));
  assert.equal(aim.field(), undefined);
  aim.sawFocus(PASSWORD);
  echo();
  assert.equal(aim.field(), PASSWORD);
});

test('once typing has missed its field, only releases go out until the person aims again', () => {
  const { aim, sent, echo } = setUpAim();
  aim.press(PASSWORD, 'finger');
  echo({ lost: true });
  sent();
  assert.equal(aim.type(text('secret')), false);
  assert.equal(aim.type(key('Enter')), false);
  aim.type(key('Shift', 'up'));
  aim.press(PASSWORD, 'finger');
  aim.type(text('again'));
  assert.deepEqual(sent(), ['Shift', 'aim at password', 'again']);
});

test('what the page kept is believed only when no typing is on its way', () => {
  const { aim, echo } = setUpAim();
  aim.type(text('1234'));
  echo({ kept: 3 });
  assert.equal(aim.kept(), 3);
  aim.type(text('5'));
  assert.equal(aim.kept(), undefined);
});

let sockets = [];
globalThis.WebSocket = class {
  static OPEN = 1;
  static CLOSED = 3;
  /** It fails unless a test accepts it. */
  readyState = 3;
  sent = [];
  constructor() {
    if (sockets.push(this) > 1) this.readyState = 0;
  }
  send(data) {
    this.sent.push(JSON.parse(data));
  }
  close() {
    this.readyState = 3;
  }
  say(type, fields) {
    this.onmessage?.({ data: JSON.stringify({ type, ...fields }) });
  }
  accept(type, fields) {
    this.readyState = 1;
    this.say(type, fields);
  }
  /** The typing that it was given since the last call. */
  typing() {
    return this.sent.splice(0).filter(({ seq }) => seq);
  }
};
Object.assign(globalThis, {
  window: globalThis,
  location: new URL('https://handback.example/h/id#token'),
  document: { hidden: false },
  addEventListener() {},
});
let copies = 0;

/** A fresh connection.js, seated on `sockets[1]`. */
async function setUpConnection(t) {
  const connection = await import(`../../web/connection.js?copy=${copies++}`);
  t.mock.timers.enable({ apis: ['setTimeout', 'setInterval'] });
  const wait = (ms) => {
    for (; ms > 0; ms -= 50) t.mock.timers.tick(Math.min(ms, 50));
  };
  sockets = sockets.slice(0, 1);
  connection.start();
  wait(100);
  sockets[1].accept('hello', { typed: 0 });
  sockets[1].say('pong');
  return { ...connection, wait };
}

const texts = (socket) => socket.typing().map(({ text }) => text);

test('a new socket is sent only the typing that handback has not taken', async (t) => {
  const { sendTyping, wait } = await setUpConnection(t);
  for (const letter of 'abc') sendTyping(text(letter));
  sockets[1].say('typed', { seq: 1 });
  sockets[1].onclose();
  sendTyping(text('d'));
  wait(100);
  assert.deepEqual(texts(sockets[2]), []);
  sockets[2].accept('hello', { typed: 2 });
  assert.deepEqual(texts(sockets[2]), ['c', 'd']);
});

test('typing is forgotten once someone else has had the page', async (t) => {
  const { sendTyping, wait } = await setUpConnection(t);
  sendTyping(text('secret'));
  sockets[1].onclose();
  wait(100);
  sockets[2].accept('busy');
  sockets[2].say('hello', { typed: 0 });
  assert.deepEqual(texts(sockets[2]), []);
});

test('a socket that leaves a ping unanswered for 8 seconds is replaced', async (t) => {
  const { wait } = await setUpConnection(t);
  wait(2900 + 7950);
  assert.equal(sockets.length, 2);
  wait(50);
  assert.equal(sockets.length, 3);
});

test('after a return, only the pong to the newest ping saves the socket', async (t) => {
  const { probe, isLive, wait } = await setUpConnection(t);
  probe();
  sockets[1].say('pong');
  assert.ok(isLive());
  wait(2900);
  probe();
  sockets[1].say('pong');
  wait(750);
  assert.deepEqual([isLive(), sockets.length], [false, 2]);
  wait(50);
  assert.equal(sockets.length, 3);
});

test('typing arrives once and in order, however sockets fail', async (t) => {
  const { sendTyping, wait } = await setUpConnection(t);
  const random = randomFrom(1);
  let [typed, arrived, taken] = ['', '', 0];
  /** As handback does, with the first `count` messages. It must never be sent one twice. */
  function take(socket, count) {
    for (const { seq, text } of socket.typing().slice(0, count)) {
      assert.equal(seq, ++taken);
      arrived += text;
    }
  }
  for (let round = 0; round < 300; round++) {
    const socket = sockets.at(-1);
    const type = () => (sendTyping(text(`${round},`)), (typed += `${round},`));
    for (let count = random(4); count > 0; count--) type();
    take(socket, random(5));
    if (random(2)) socket.say('typed', { seq: taken });
    if (random(2)) socket.onclose();
    if (random(2)) type();
    while (sockets.at(-1) === socket) wait(500);
    sockets.at(-1).accept('hello', { typed: taken });
  }
  take(sockets.at(-1), Infinity);
  assert.equal(arrived, typed);
});
