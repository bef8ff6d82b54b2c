// Shows an agent's tab live, in a dialog. Nothing but acknowledgements goes back.
import { byId } from '../dom.js';
import { showOrigin } from '../origin.js';
import { Picture } from '../picture.js';
import { WITHHELD } from '../withheld.js';
import { address, request } from './api.js';
import { askToPause } from './pause.js';
import { may } from './roles.js';
import { on, state } from './state.js';

/** @import { Agent } from './feed.js' */

const RETRY_MS = 1000;

const dialog = /** @type {HTMLDialogElement} */ (byId('watch'));
const canvas = /** @type {HTMLCanvasElement} */ (byId('watch-picture'));

/** @type {Agent | undefined} */
let watched;
/** @type {WebSocket | undefined} */
let socket;
let retry = 0;

const picture = new Picture(canvas, {
  send: (bytes) => socket?.readyState === WebSocket.OPEN && socket.send(bytes),
  onChange() {},
});

/** Shows words in place of the picture, or with none the picture again. */
function say(title = '', text = '') {
  canvas.hidden = byId('watch-site').hidden = !!title;
  byId('watch-state').textContent = title;
  byId('watch-remark').textContent = text;
}

function hangUp() {
  clearTimeout(retry);
  if (socket) socket.onmessage = socket.onclose = null;
  socket?.close();
  socket = undefined;
}

/** @param {MessageEvent} event */
function receive({ data }) {
  if (typeof data !== 'string') return picture.receive(data);
  const { type, origin, cause, outcome } = JSON.parse(data);
  if (type === 'hello') picture.reset();
  if (type === 'withheld') say(...WITHHELD[cause]);
  if (type === 'page') {
    showOrigin(byId('watch-site'), origin);
    say();
  }
  if (type === 'ended' || type === 'dead') {
    hangUp();
    say(...(WITHHELD[outcome] ?? WITHHELD.timeout));
  }
}

/** @param {string} link Only its id and its token are used, so that it cannot lead elsewhere. */
function dial(link) {
  const [id, token] = link.slice(link.lastIndexOf('/') + 1).split('#');
  const url = address(`h/${encodeURIComponent(id)}/ws?viewer=dashboard`).replace('http', 'ws');
  socket = new WebSocket(url, ['handback', token]);
  socket.binaryType = 'arraybuffer';
  socket.onmessage = receive;
  socket.onclose = () => {
    say('Reconnecting…');
    retry = window.setTimeout(dial, RETRY_MS, link);
  };
}

/**
 * @param {Agent} agent
 * @param {string} name
 */
export async function watch(agent, name) {
  const opened = (watched = { ...agent });
  byId('watch-name').textContent = name;
  say('Connecting…');
  dialog.showModal();
  showPause();
  const reply = await request('POST', `api/agents/${encodeURIComponent(agent.agentId)}/watch`);
  const text = reply.refusal ? '' : await reply.body.text();
  if (watched !== opened) return;
  if (reply.refusal) say('Cannot watch this agent', reply.refusal.message);
  else dial(JSON.parse(text).url);
}

function showPause() {
  const agent = watched && state.agents.get(watched.agentId);
  byId('watch-pause').hidden = !agent || !!agent.disconnected || !may('responder', agent);
}

function close() {
  watched = undefined;
  hangUp();
  picture.clear();
  dialog.close();
}

dialog.addEventListener('close', () => dialog.open || close());
byId('watch-close').addEventListener('click', close);
byId('watch-pause').addEventListener('click', () => {
  const agent = watched;
  close();
  if (agent) askToPause(agent);
});
on('change', () => watched && (state.connection === 'signedOut' ? close() : showPause()));
