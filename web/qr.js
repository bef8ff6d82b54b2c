// "Scan QR": lists the codes in the page, for walls that show one meant for this very phone. Only
// what handback has judged safe to open gets a link. Nothing is fetched.
import { copyNow } from './clipboard.js';
import { isLive, on, send } from './connection.js';
import { button, byId, make } from './dom.js';
import { notice } from './notice.js';
import { openSheet } from './sheet.js';

/** @import { QrCode } from './messages.js' */

/** @type {Record<string, string>} */
const KINDS = {
  url: 'Link',
  email: 'Email address',
  phone: 'Phone number',
  sms: 'Text message',
  otp: 'Authenticator secret',
  wifi: 'Wi-Fi network',
  passkey: 'Passkey sign-in, which cannot work remotely',
  app: 'Link for an app',
  hidden: 'Text with invisible characters',
};

/**
 * Spells out the characters that would hide or reorder the others.
 * @param {string} text
 */
const spelled = (text) =>
  text.replace(
    /(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu,
    (character) => `[U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}]`,
  );

/** @param {QrCode} code */
function card({ text, kind, open, host }) {
  const link = { className: 'button primary', href: open, target: '_blank', rel: 'noreferrer' };
  return make(
    'div',
    { className: 'code' },
    make('p', { className: 'caption' }, KINDS[kind] ?? 'Text'),
    host && make('h3', {}, host),
    make('p', { className: 'raw' }, spelled(text)),
    make(
      'div',
      { className: 'buttons' },
      button('Copy', () => copyNow(text)),
      open && make('a', link, 'Open'),
    ),
  );
}

byId('scan').addEventListener('click', () => {
  send({ type: 'scanQr' });
  if (isLive()) notice('Looking for QR codes…');
});

on('qr', ({ codes }) => {
  notice(codes.length ? '' : 'No QR code found. Scroll until all of it is in the page.');
  const title = codes.length > 1 ? `${codes.length} QR codes` : 'QR code';
  if (codes.length) openSheet({ title, body: codes.map(card), cancel: 'Close' });
});
