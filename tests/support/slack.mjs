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

/** The app is in `channels` beside its own. The other options are those of its WebSocket server. */
export async function startSlack({ channels = [], ...socketOptions } = {}) {
  const log = chatLog();
  const { messages, violations } = log;
  const [files, tickets, acknowledged, whispers] = [[], new Set(), new Set(), []];
  const rates = new Map([CHANNEL, ...channels].map((channel) => [channel, oneASecond(3)]));
  const [triggers, dialogs] = [new Map(), new Map()];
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
    const fits = rates.get(fields.channel ?? CHANNEL);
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
      chat: fields.channel ?? CHANNEL,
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
    return { ts: messages.at(-1).id, channel: messages.at(-1).chat };
  }

  function find({ ts, channel }) {
    const message = messages.find(
      ({ id, deleted, chat }) => id === ts && chat === channel && !deleted,
    );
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
    'views.open'({ trigger_id: trigger, view: given }) {
      const [view, pressed] = [parsed(given), triggers.get(trigger)];
      demand(triggers.delete(trigger), 'a trigger is good for one use', 'exchanged_trigger_id');
      if (Date.now() - pressed > 3000) throw refusal('expired_trigger_id');
      const short = [view.title, view.submit, view.close];
      const isShort = (text) => text?.type === 'plain_text' && text.text.length <= 24;
      demand(view.type === 'modal' && short.every(isShort), 'a dialog needs short, plain titles');
      demand(view.private_metadata.length <= 3000, 'private_metadata is too long');
      const input = view.blocks.find(({ type }) => type === 'input');
      demand(input.label.type === 'plain_text', 'an input needs a label');
      dialogs.set(trigger, view);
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
    const isElsewhere = name.startsWith('chat.') && !rates.has(fields.channel);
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
    socket.on('message', (data) => {
      const { envelope_id: id, payload } = JSON.parse(data);
      if (payload) violations.push('only an empty acknowledgement closes a dialog');
      acknowledged.add(id);
    });
    socket.send(JSON.stringify({ type: 'hello', num_connections: sockets.clients.size }));
  });

  /** Waits for the newest connection, and for one other than `old`. */
  const socket = (old) => until(() => newest !== old && newest, 'a Socket Mode connection');

  /** Returns a function that gives what the app has told `payload.user` alone since. */
  async function deliver(payload) {
    const [id, before] = [`envelope-${++envelopes}`, whispers.length];
    const open = await socket();
    if (payload.trigger_id) triggers.set(payload.trigger_id, Date.now());
    open.send(JSON.stringify({ type: 'interactive', envelope_id: id, payload }));
    await until(() => acknowledged.has(id), 'an acknowledgement');
    const whisper = () => whispers.slice(before).find((one) => one.user === payload.user.id);
    return () => whisper()?.text.replaceAll('\u2060', '');
  }

  function pressOf(message, label, user, chat) {
    const actions = [{ type: 'button', action_id: label, value: message.buttons[label] }];
    const trigger = `${Date.now()}.${envelopes}.abcdef`;
    return { type: 'block_actions', user, channel: { id: chat }, actions, trigger_id: trigger };
  }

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
    async press(message, label, { user = APPROVER, chat = message.chat } = {}) {
      const now = messages.find((one) => one.id === message.id);
      const credit = () => now.text.includes(`slack:${user.username}`) && now.text;
      const wasCredited = credit();
      const whisper = await deliver(pressOf(message, label, user, chat));
      return until(() => whisper() ?? (!wasCredited && credit()), 'a reply');
    },
    /**
     * Presses a button that opens a dialog. Returns `{told}` if the app refuses, and else the
     * dialog's `text`, and `send(value)`, which returns a function for what the sender is told.
     */
    async openDialog(message, label, { user = APPROVER, chat = message.chat } = {}) {
      const press = pressOf(message, label, user, chat);
      const whisper = await deliver(press);
      const view = await until(() => dialogs.get(press.trigger_id) ?? whisper(), 'a dialog');
      if (typeof view === 'string') return { told: view };
      const input = view.blocks.find(({ type }) => type === 'input');
      const send = (value, sender = user) => {
        const values = { [input.block_id]: { [input.element.action_id]: { value } } };
        return deliver({
          type: 'view_submission',
          user: sender,
          view: { ...view, state: { values } },
        });
      };
      return { text: view.blocks[0].text.text.replaceAll('\u2060', ''), send };
    },
  });
}
