// The textbook live view, done well: whole JPEG frames at quality 60, binary, one unacknowledged at
// a time, and the newest wins. Its viewer is under a kilobyte.
import { once } from 'node:events';
import WebSocket, { WebSocketServer } from 'ws';
import { startSite } from '../../tests/support/site.mjs';

function viewer() {
  const canvas = document.querySelector('canvas');
  const context = canvas.getContext('2d');
  const socket = new WebSocket(location.origin.replace('http', 'ws'));
  socket.onmessage = async ({ data }) => {
    socket.send('ack');
    const bitmap = await createImageBitmap(data);
    const { width, height } = bitmap;
    if (canvas.width !== width) Object.assign(canvas, { width, height });
    context.drawImage(bitmap, 0, 0);
    bitmap.close();
  };
  const send = (method, params) => socket.send(JSON.stringify([`Input.${method}`, params]));
  const mouse = (type) => (event) => {
    const scale = canvas.width / canvas.clientWidth;
    const [x, y] = [event.offsetX * scale, event.offsetY * scale];
    send('dispatchMouseEvent', { type, x, y, button: 'left', clickCount: 1 });
  };
  canvas.onpointerdown = mouse('mousePressed');
  canvas.onpointerup = mouse('mouseReleased');
  window.onkeydown = ({ key }) =>
    send('dispatchKeyEvent', { type: 'keyDown', key, text: key === 'Enter' ? '\r' : key });
  window.onkeyup = ({ key }) => send('dispatchKeyEvent', { type: 'keyUp', key });
}

const PAGE = `<!doctype html><link rel=icon href=data:,><body style=margin:0>
<canvas style=width:100%></canvas><script>(${String(viewer).replaceAll('  ', '')})()</script>`;

/** Serves a live view of one tab. */
export async function startBaseline(browser, targetId) {
  const cdp = new WebSocket(`ws://127.0.0.1:${browser.port}/devtools/page/${targetId}`, {
    perMessageDeflate: false,
  });
  await once(cdp, 'open');
  let id = 0;
  const send = (method, params) => cdp.send(JSON.stringify({ id: ++id, method, params }));
  const site = await startSite({ '/': PAGE });
  new WebSocketServer({ server: site.server }).on('connection', (socket) => {
    let newest;
    let waiting = false;
    const flush = () => {
      if (waiting || !newest) return;
      socket.send(Buffer.from(newest, 'base64'));
      [newest, waiting] = [undefined, true];
    };
    cdp.on('message', (message) => {
      const { method, params } = JSON.parse(message);
      if (method !== 'Page.screencastFrame') return;
      send('Page.screencastFrameAck', { sessionId: params.sessionId });
      newest = params.data;
      flush();
    });
    socket.on('message', (message) => {
      if (String(message) !== 'ack') return send(...JSON.parse(message));
      waiting = false;
      flush();
    });
    send('Page.startScreencast', { format: 'jpeg', quality: 60, sendLastFrame: true });
  });
  return { url: site.url, stop: () => (cdp.terminate(), site.stop()) };
}
