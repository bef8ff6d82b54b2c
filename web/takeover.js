// A takeover: the live picture, the tabs, back and reload, and the two ways to end it.
import { answer } from './answer.js';
import { canvas, stage } from './zoom.js';
import { on, send } from './connection.js';
import { isTouch } from './device.js';
import { button, byId, make } from './dom.js';
import { showNewPicture } from './auto-zoom.js';
import { firstView } from './first.js';
import { afterForm } from './form.js';
import { holdToConfirm } from './hold-button.js';
import { notice } from './notice.js';
import { showOrigin } from './origin.js';
import { Picture } from './picture.js';
import { remote } from './pointer.js';
import { followSight } from './sight.js';
import { box, flush, focusMayMove } from './typing.js';

/** @import { Tab } from './messages.js' */

const picture = new Picture(canvas, {
  send,
  // Each socket's first picture is of a new view.
  onChange() {
    stage.classList.remove('old');
    followSight();
    showNewPicture(picture.scale);
  },
});
picture.goOnFrom(firstView);
let streaming = false;

// A picture from an earlier socket may show a page that has since changed.
remote.view = () => (stage.classList.contains('old') ? 0 : picture.view);

on('hello', ({ mode, canDrive }) => {
  streaming = mode === 'takeover';
  remote.canDrive = canDrive;
  picture.reset();
  stage.classList.toggle('old', streaming);
  if (canDrive && !isTouch() && document.activeElement === document.body) box.focus();
});
on('binary', ({ bytes, arrivedAt }) => streaming && picture.receive(bytes, arrivedAt));
on('unseated', () => picture.clear());

/** @param {Tab} tab */
function tabButton({ id, title, origin, active }) {
  const tab = button('', () => {
    focusMayMove();
    send({ type: 'selectTab', id });
  });
  tab.append(make('span', { dir: 'auto' }, title), showOrigin(make('small'), origin));
  tab.ariaCurrent = String(active);
  return tab;
}

let shownTabs = '';

on('page', ({ title, loading, canGoBack, tabs }) => {
  canvas.ariaLabel = `Live picture of the page ${title}`;
  document.body.classList.toggle('loading', loading);
  byId('back').toggleAttribute('disabled', !canGoBack);
  // Replacing a button loses the focus, and a tap that has begun on it.
  if (shownTabs === JSON.stringify(tabs)) return;
  shownTabs = JSON.stringify(tabs);
  byId('tabs').hidden = tabs.length < 2;
  byId('tabs').replaceChildren(...tabs.map(tabButton));
});

byId('back').addEventListener('click', () => send({ type: 'back' }));
byId('reload').addEventListener('click', () => send({ type: 'reload' }));

/** @param {'resolved' | 'aborted'} outcome */
function finish(outcome) {
  flush();
  answer(outcome);
}

byId('hand-back').addEventListener('click', () => afterForm(() => finish('resolved')));
holdToConfirm(byId('give-up'), () => finish('aborted'), notice);
