// What handback has said is in view: fields, controls, sliders, panes and blocks. A touch is understood from
// these before it is sent. They are hints, and can be missing or a moment old.
import { on } from './connection.js';

/** @import { Point, Rect, Targets } from './messages.js' */

/** @type {Targets} */
export const targets = { fields: [], grabs: [], controls: [], panes: [], blocks: [] };

on('targets', (message) => Object.assign(targets, message));

/**
 * @param {Rect} rect
 * @param {Point} point
 */
export const contains = ({ x, y, width, height }, point) =>
  point.x >= x && point.x < x + width && point.y >= y && point.y < y + height;

/**
 * @param {'grabs' | 'controls' | 'panes' | 'blocks'} kind
 * @param {Point} point
 */
export const targetAt = (kind, point) => targets[kind].find((rect) => contains(rect, point));

/** @param {Point} point */
export const fieldAt = (point) => targets.fields.find(({ rect }) => contains(rect, point));
