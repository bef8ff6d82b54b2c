// Stand-ins for chromedp and go-rod. Each makes the upgrade that the real client makes, and is upset
// by the frames that upset it.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { Sender } from 'ws';
import { onStop } from './processes.mjs';
import { until } from './until.mjs';

const [TEXT, CLOSE, PING] = [1, 8, 9];

export const GO_CLIENTS = {
  chromedp: {
    headers: () => ({
      Upgrade: 'websocket',
      Connection: 'Upgrade',
      'Sec-WebSocket-Version': '13',
      'Sec-WebSocket-Key': randomBytes(16).toString('base64'),
    }),
    /** It logs an error at a ping, without reading its payload, and hangs up at a pong. */
    takes: ({ opcode }) => opcode <= TEXT || opcode === CLOSE,
  },
  'go-rod': {
    headers: () => ({
      'User-Agent': 'Go-http-client/1.1',
      Connection: 'Upgrade',
      'Sec-WebSocket-Key': 'nil',
      'Sec-WebSocket-Version': '13',
      Upgrade: 'websocket',
    }),
    /** It panics at a frame that is not a whole JSON message. */
    takes: ({ opcode, isLast }) => opcode === TEXT && isLast,
  },
  'chromedp behind a proxy that sorts its headers': {
    headers: () => Object.fromEntries(Object.entries(GO_CLIENTS.chromedp.headers()).sort()),
    takes: (frame) =>
      GO_CLIENTS.chromedp.takes(frame) || (frame.opcode === PING && !frame.payload.length),
  },
};

/** The first frame in `bytes` and its size, once it is all there. */
function readFrame(bytes) {
  const short = bytes[1] & 0x7f;
  const start = { 126: 4, 127: 10 }[short] ?? 2;
  if (bytes.length < start) return undefined;
  const length = start === 2 ? short : bytes.readUIntBE(start === 4 ? 2 : 4, start === 4 ? 2 : 6);
  const size = start + length;
  if (bytes.length < size) return undefined;
  const payload = bytes.subarray(start, size);
  return { opcode: bytes[0] & 0x0f, isLast: bytes[0] > 0x7f, payload, size };
}

export async function connectLike(name, port) {
  const { takes } = GO_CLIENTS[name];
  const headers = { Host: `127.0.0.1:${port}`, ...GO_CLIENTS[name].headers() };
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  onStop(() => socket.destroy());
  const lines = Object.entries(headers).map((header) => `${header.join(': ')}\r\n`);
  socket.write(`GET / HTTP/1.1\r\n${lines.join('')}\r\n`);
  const head = String((await once(socket, 'data'))[0]);
  const hashed = `${headers['Sec-WebSocket-Key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  assert.ok(head.includes(createHash('sha1').update(hashed).digest('base64')), head);

  const client = { frames: 0, upsets: [], messages: [], closed: once(socket, 'close') };
  const pieces = [];
  let [unread, lastId] = [Buffer.alloc(0), 0];
  socket.on('data', (data) => {
    unread = Buffer.concat([unread, data]);
    for (let frame; (frame = readFrame(unread)); unread = unread.subarray(frame.size)) {
      client.frames++;
      if (!takes(frame)) client.upsets.push(`opcode ${frame.opcode}`);
      if (frame.opcode > TEXT) continue;
      pieces.push(frame.payload);
      if (frame.isLast) client.messages.push(JSON.parse(Buffer.concat(pieces.splice(0))));
    }
  });
  client.send = async (method, params = {}, sessionId = undefined) => {
    const id = ++lastId;
    const text = Buffer.from(JSON.stringify({ id, method, params, sessionId }));
    socket.write(Buffer.concat(Sender.frame(text, { fin: true, opcode: TEXT, mask: true })));
    const find = () => client.messages.find((message) => message.id === id);
    await until(() => find() || socket.closed, `the answer to ${method}`);
    assert.ok(find()?.result, `${method}: ${JSON.stringify(find() ?? 'closed')}`);
    return find().result;
  };
  return client;
}
