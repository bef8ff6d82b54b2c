// Shows the controls that this link's mode and rights allow. Each names its needs in `data-for`.
import { on } from './connection.js';

on('hello', ({ mode, canAnswer, canDrive }) => {
  const allowed = ['seated', mode, canAnswer && 'answer', canDrive && 'drive'];
  document.body.classList.add(mode);
  for (const element of document.querySelectorAll('[data-for]')) {
    const needs = element.getAttribute('data-for')?.split(' ') ?? [];
    element.toggleAttribute('hidden', !needs.every((need) => allowed.includes(need)));
  }
});
