// An authenticator app, for the real sites' second step.
import { createHmac } from 'node:crypto';

/** The code (RFC 6238) for a base32 `secret`, `stepsAhead` half minutes from now. */
export function totp(secret, stepsAhead) {
  const bits = [...secret]
    .map((digit) => 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'.indexOf(digit).toString(2).padStart(5, '0'))
    .join('');
  const key = Buffer.from(bits.match(/.{8}/g).map((byte) => parseInt(byte, 2)));
  const step = Buffer.alloc(8);
  step.writeBigUInt64BE(BigInt(Math.floor(Date.now() / 30_000) + stepsAhead));
  const mac = createHmac('sha1', key).update(step).digest();
  return String((mac.readUInt32BE(mac[19] & 15) & 0x7fffffff) % 1e6).padStart(6, '0');
}

/** Gives a fresh code each time. Sites refuse the one they took last, and take the next step's. */
export function codesOf(secret) {
  let last;
  return () => (last = totp(secret, totp(secret, 0) === last ? 1 : 0));
}
