// A stand-in for Telegram's Bot API, which enforces the documented limits.
import { Refused, chatLog, isJpeg, oneASecond, startService } from './service.mjs';
import { until } from './until.mjs';

export const TELEGRAM_TOKEN = '123456:AAE-telegram_secret-0123456789abcdef';
/** Over 32 bits, as real ones are. */
const CHAT = 5_000_000_001;
const BOT = { id: 123456, is_bot: true };
const APPROVER = { id: 7_000_000_001, username: 'Approver' };

const refusal = (code, description, parameters) =>
  new Refused(code, { ok: false, error_code: code, description, parameters });
const parsed = (field) => (typeof field === 'string' ? JSON.parse(field) : field);

/** `groups` are the ids of the groups that the bot is in, beside its private chat. */
export async function startTelegram({ groups = [] } = {}) {
  const log = chatLog();
  const { messages, violations } = log;
  const replies = new Map();
  const rates = new Map([CHAT, ...groups].map((chat) => [chat, oneASecond(3)]));
  const written = [];
  let wanted = [];
  let updates = [];
  let lastUpdate = 100;
  let poller;

  function demand(holds, description) {
    if (holds) return;
    violations.push(description);
    throw refusal(400, `Bad Request: ${description}`);
  }

  function read(fields, isPhoto) {
    const fits = rates.get(Number(fields.chat_id));
    if (!fits) throw refusal(400, 'Bad Request: chat not found');
    if (!fits()) throw refusal(429, 'Too Many Requests: retry after 1', { retry_after: 1 });
    const text = isPhoto ? fields.caption : fields.text;
    demand(text?.length <= (isPhoto ? 1024 : 4096), 'the text is missing or too long');
    demand(isPhoto || fields.link_preview_options?.is_disabled, 'Telegram would fetch a link');
    const entities = parsed(isPhoto ? fields.caption_entities : fields.entities) ?? [];
    for (const { offset, length } of entities) {
      demand(length > 0 && offset + length <= text.length, "can't parse entities");
    }
    const keys = parsed(fields.reply_markup)?.inline_keyboard?.flat() ?? [];
    for (const { url, callback_data: data } of keys) {
      demand(!url !== !data, 'a button needs exactly one action');
      demand(!data || Buffer.byteLength(data) <= 64, 'BUTTON_DATA_INVALID');
      demand(!url || new URL(url).hostname.includes('.'), `button URL '${url}' is invalid`);
    }
    // Telegram looks for links, mentions and commands everywhere but in code.
    const live = entities
      .filter(({ type }) => type === 'code')
      .reduceRight(
        (rest, at) => rest.slice(0, at.offset) + rest.slice(at.offset + at.length),
        text,
      );
    return {
      text,
      chat: Number(fields.chat_id),
      forcesReply: Boolean(parsed(fields.reply_markup)?.force_reply),
      live: fields.parse_mode ? text : live,
      link: keys.find((key) => key.url)?.url ?? /http\S+/.exec(live)?.[0],
      buttons: Object.fromEntries(
        keys.filter((key) => key.callback_data).map((key) => [key.text, key.callback_data]),
      ),
    };
  }

  function add(message) {
    messages.push({ id: messages.length + 1, ...message });
    return { message_id: messages.length, chat: { id: message.chat } };
  }

  function find({ message_id: id, chat_id: chat }) {
    const message = messages[id - 1];
    demand(message && !message.deleted && message.chat === Number(chat), 'message not found');
    return message;
  }

  function remove(fields) {
    const isIt = ({ id, chat }) => id === fields.message_id && chat === Number(fields.chat_id);
    const theirs = written.find(isIt);
    if (theirs && theirs.chat !== CHAT && !telegram.isAdmin) {
      throw refusal(400, "Bad Request: message can't be deleted");
    }
    return ((theirs ?? find(fields)).deleted = true);
  }

  function push(update) {
    updates.push({ update_id: ++lastUpdate, ...update });
    poller?.resolve(updates);
  }

  function edit(fields, isPhoto) {
    const [message, edited] = [find(fields), read(fields, isPhoto)];
    demand(Boolean(message.image) === isPhoto, 'there is no such text in the message to edit');
    demand(!message.forcesReply, "message can't be edited");
    if (edited.text === message.text) throw refusal(400, 'Bad Request: message is not modified');
    Object.assign(message, edited);
    return true;
  }

  const methods = {
    sendMessage: (fields) => add(read(fields, false)),
    async sendPhoto(fields) {
      const image = Buffer.from(await fields.photo.arrayBuffer());
      demand(isJpeg(image) && image.length <= 10e6, 'IMAGE_PROCESS_FAILED');
      return add({ ...read(fields, true), image });
    },
    editMessageText: (fields) => edit(fields, false),
    editMessageCaption: (fields) => edit(fields, true),
    deleteMessage: remove,
    getWebhookInfo: () => ({ url: telegram.webhook }),
    answerCallbackQuery({ callback_query_id: id, text }) {
      demand(text.length <= 200 && !replies.has(id), 'query is too old or its answer too long');
      return Boolean(replies.set(id, text));
    },
    getUpdates({ offset = 0, timeout, allowed_updates: allowed }, { response }) {
      if (telegram.webhook) throw refusal(409, "Conflict: can't use getUpdates with a webhook");
      demand(timeout > 0 && allowed.includes('callback_query'), 'not a long poll for presses');
      wanted = allowed;
      poller?.reject(refusal(409, 'Conflict: terminated by other getUpdates request'));
      updates = updates.filter((update) => update.update_id >= offset);
      if (updates.length) return updates;
      return new Promise((resolve, reject) => {
        poller = { resolve, reject };
        response.on('close', () => resolve([]));
        setTimeout(resolve, timeout * 1000, []).unref();
      });
    },
  };

  const telegram = await startService(async (request) => {
    const [, token, method] = request.path.split('/');
    if (token !== `bot${TELEGRAM_TOKEN}`) throw refusal(401, 'Unauthorized');
    return { ok: true, result: await methods[method](request.fields, request) };
  });

  return Object.assign(telegram, log, {
    webhook: '',
    /** Whether the bot is an admin of its groups, who hears all there and may delete it. */
    isAdmin: false,
    args: [
      ...['--telegram-api-url', telegram.url, '--telegram-token', TELEGRAM_TOKEN],
      ...['--telegram-chat', String(CHAT)],
    ],
    /** Presses a button of `message`, and returns what the bot tells whoever pressed. */
    press(message, label, { user = APPROVER, chat = message.chat } = {}) {
      const id = String(lastUpdate + 1);
      const query = { id, from: user, data: message.buttons[label] };
      query.message = { message_id: message.id, chat: { id: chat } };
      push({ callback_query: query });
      return until(() => replies.get(id), 'the reply to a press');
    },
    /** A user writes `text`, as a reply `to` a message of the bot's if given. It may get `deleted`. */
    async write(text, { to, user = APPROVER, chat = to?.chat ?? CHAT } = {}) {
      await until(() => wanted.includes('message'), 'a poll that asks for messages');
      const sent = { id: 100_000 + written.length, chat, deleted: false };
      written.push(sent);
      const type = chat > 0 ? 'private' : 'supergroup';
      const message = { message_id: sent.id, from: user, chat: { id: chat, type }, text };
      if (to) message.reply_to_message = { message_id: to.id, from: BOT, chat: message.chat };
      // In a group, privacy mode keeps all but replies from a bot that is no admin.
      if (to || type === 'private' || telegram.isAdmin) push({ message });
      return sent;
    },
  });
}
