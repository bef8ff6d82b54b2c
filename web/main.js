// The viewer, which first.js loads. Each module listens to the connection and to its own controls, in
// the order of these imports; this one adds what is common to both modes, and starts the connection.
import { stage, toggleZoom } from './zoom.js';
import { on, send, start } from './connection.js';
import { byId, prevent } from './dom.js';
import { stopFraming } from './auto-zoom.js';
import { notice } from './notice.js';
import './layout.js';
import './end-screens.js';
import './status.js';
import './approval.js';
import './takeover.js';
import './form.js';
import './mouse.js';
import './touch.js';
import './keys.js';
import './prompts.js';
import './obstacle.js';
import './qr.js';
import './sign-in.js';

on('refused', ({ code, message }) => code !== 'notApprover' && notice(message));

const sendVisibility = () => send({ type: 'visible', visible: !document.hidden });
on('hello', () => document.hidden && sendVisibility());
addEventListener('visibilitychange', sendVisibility);

byId('zoom').addEventListener('click', () => {
  const { x, y, width, height } = stage.getBoundingClientRect();
  stopFraming();
  toggleZoom({ x: x + width / 2, y: y + height / 2 });
});

// If these took the focus, the keyboard would close and move them from under the finger.
for (const id of ['tools', 'answers', 'clock']) byId(id).addEventListener('mousedown', prevent);

start();
