// A stand-in for Slack's Web API, Socket Mode and incoming webhooks, which enforces the documented
// limits.
import { WebSocketServer } from 'ws';
import { Refused, chatLog, isJpeg, oneASecond, startService } from './service.mjs';
import { until } from './until.mjs';

export const SLACK_BOT_TOKEN = 'xoxb-slack-bot-secret';
export const SLACK_APP_TOKEN = 'xapp-slack-app-secret';
const CHANNEL = 'C0123456789';
const HOOK = '/services/T0/B0/slack-hook-secret';
const APPROVER = { id: 'U0APPROVER', username: 'approver' };

const refusal = (error) => new Refused(200, { ok: false, error });
const parsed = (field) => (typeof field === 'string' ? JSON.parse(field) : field);

/** `socketOptions` are those of its WebSocket server. */
export async function startSlack(socketOptions) {
  const log = chatLog();
  const { messages, violations } = log;
  const [files, tickets, acknowledged, whispers] = [[], new Set(), new Set(), []];
  const fits = oneASecond(3);
  let envelopes = 0;

  function demand(holds, rule, error = 'invalid_blocks') {
    if (holds) return;
    violations.push(rule);
    throw refusal(error);
  }

  function image({ slack_file: { id }, alt_text: alt }) {
    const file = files[id.slice(1)];
    demand(file?.complete && isJpeg(file.bytes) && alt, 'an image needs a whole file and alt_text');
    // A new file takes a moment to process.
    if (!file.processed) throw ((file.processed = true), refusal('invalid_blocks'));
    return file.bytes;
  }

  function read(fields) {
    if (!fits()) throw new Refused(429, { ok: false, error: 'ratelimited' }, { 'retry-after': 1 });
    const blocks = parsed(fields.blocks);
    const of = (type) => blocks.filter((block) => block.type === type);
    const texts = blocks.map((block) => block.text).filter(Boolean);
    const keys = of('actions').flatMap((block) => block.elements);
    demand(fields.text && blocks.length <= 50, 'a message needs text and at most 50 blocks');
    for (const { text } of texts) demand(text && text.length <= 3000, 'a text is 1 to 3000 long');
    for (const { text } of of('header')) demand(text.text.length <= 150, 'a header is too long');
    for (const { elements } of of('actions')) demand(elements.length, 'actions are empty');
    demand(new Set(keys.map((key) => key.action_id)).size === keys.length, 'action ids repeat');
    const markup = texts.filter(({ type }) => type === 'mrkdwn').map(({ text }) => text);
    return {
      text: texts.map(({ text }) => text.replaceAll('\u2060', '')).join('\n'),
      live: [fields.text, ...markup].join('\n'),
      link: /<(http[^|]+)\|/.exec(markup.join())?.[1],
      image: of('image').map(image)[0],
      buttons: Object.fromEntries(keys.map((key) => [key.text.text, key.value])),
    };
  }

  function post(fields) {
    const unfurls = [fields.unfurl_links, fields.unfurl_media].map(String);
    demand(unfurls.join() === 'false,false', 'Slack would fetch the link');
    messages.push({ id: `1700000000.00010${messages.length}`, ...read(fields) });
    return { ts: messages.at(-1).id, channel: CHANNEL };
  }

  function find({ ts }) {
    const message = messages.find(({ id, deleted }) => id === ts && !deleted);
    demand(message, 'no such message', 'message_not_found');
    return message;
  }

  const methods = {
    'chat.postMessage': post,
    'chat.update': (fields) => void Object.assign(find(fields), read(fields)),
    'chat.delete': (fields) => void (find(fields).deleted = true),
    'chat.postEphemeral'({ user, blocks }) {
      const [{ text }] = parsed(blocks);
      demand(text.type === 'plain_text', "a user's name would be formatted");
      whispers.push({ user, text: text.text });
    },
    'files.getUploadURLExternal'({ filename, length }, { headers }) {
      const isForm = !headers['content-type'].includes('json');
      demand(filename && length && isForm, 'an upload needs a form', 'invalid_arguments');
      const id = files.push({ length: Number(length) }) - 1;
      return { file_id: `F${id}`, upload_url: `${slack.url}/upload/${id}` };
    },
    'files.completeUploadExternal'(fields) {
      const file = files[parsed(fields.files)[0].id.slice(1)];
      demand(file.bytes?.length === file.length, 'the length differs', 'file_not_found');
      file.complete = true;
    },
    'apps.connections.open'() {
      const ticket = `/link/?ticket=${slack.requests.length}`;
      tickets.add(ticket);
      return { url: slack.url.replace('http', 'ws') + ticket };
    },
  };

  const slack = await startService((request) => {
    const { path, fields, headers, bytes } = request;
    const [, kind, name] = path.split('/');
    if (kind === 'upload') return (files[name].bytes = bytes) && 'OK';
    if (kind === 'services') {
      if (path !== HOOK) throw new Refused(404, 'no_service');
      return post(fields) && 'ok';
    }
    const token = name.startsWith('apps.') ? SLACK_APP_TOKEN : SLACK_BOT_TOKEN;
    if (headers.authorization !== `Bearer ${token}`) throw refusal('invalid_auth');
    const isElsewhere = name.startsWith('chat.') && fields.channel !== CHANNEL;
    if (isElsewhere && name !== 'chat.postEphemeral') throw refusal('not_in_channel');
    return { ok: true, ...methods[name](fields, request) };
  });

  // An address is good for one connection.
  const verifyClient = ({ req }) => tickets.delete(req.url);
  const sockets = new WebSocketServer({ server: slack.server, verifyClient, ...socketOptions });
  let newest;
  sockets.on('connection', (socket) => {
    newest = socket;
    socket.on('error', () => {});
    socket.on('message', (data) => acknowledged.add(JSON.parse(data).envelope_id));
    socket.send(JSON.stringify({ type: 'hello', num_connections: sockets.clients.size }));
  });

  /** Waits for the newest connection, and for one other than `old`. */
  const socket = (old) => until(() => newest !== old && newest, 'a Socket Mode connection');

  return Object.assign(slack, log, {
    socket,
    hookUrl: slack.url + HOOK,
    args: [
      ...['--slack-api-url', `${slack.url}/api`, '--slack-channel', CHANNEL],
      ...['--slack-bot-token', SLACK_BOT_TOKEN, '--slack-app-token', SLACK_APP_TOKEN],
    ],
    /**
     * Presses a button of `message`. Returns what the app tells whoever pressed: a message to them
     * alone, or else the edited message once it names them.
     */
    async press(message, label, { user = APPROVER, chat = CHANNEL } = {}) {
      const [id, before] = [`envelope-${++envelopes}`, whispers.length];
      const now = messages.find((one) => one.id === message.id);
      const credit = () => now.text.includes(`slack:${user.username}`) && now.text;
      const wasCredited = credit();
      const actions = [{ type: 'button', action_id: label, value: message.buttons[label] }];
      const payload = { type: 'block_actions', user, channel: { id: chat }, actions };
      (await socket()).send(JSON.stringify({ type: 'interactive', envelope_id: id, payload }));
      await until(() => acknowledged.has(id), 'a press to be acknowledged');
      const whisper = () => whispers.slice(before).find((one) => one.user === user.id)?.text;
      const told = await until(() => whisper() ?? (!wasCredited && credit()), 'a reply');
      return told.replaceAll('\u2060', '');
    },
  });
}
