// Long lists, and lists of several choices, through the real viewer.
import assert from 'node:assert/strict';
import { startWalls } from '../support/walls.mjs';

const { wall, submits } = await startWalls();

const option = (person, name) => person.page.getByRole('option', { name, exact: true });
const CITIES = `<select id="city" aria-label="City" onchange="submit(value)">
  ${Array.from({ length: 6000 }, (_, n) => `<option>Town ${n}`).join('')}<option>São Tomé</select>`;
const TOPPINGS = `<select id="toppings" aria-label="Toppings" multiple size="4"
  onchange="submit([...selectedOptions].map((option) => option.value))">
  <option id="basil">Basil<option selected>Olives<option id="onion">Onion<option disabled>Truffle</select>`;

wall('the end of a very long list is found by search', CITIES, async (person, at) => {
  await person.click(at.city);
  await option(person, 'Town 0').waitFor();
  if (person.onPhone) await person.use(person.page.getByRole('searchbox'));
  await person.page.keyboard.type('tome');
  await (person.onPhone
    ? person.use(option(person, 'São Tomé'))
    : person.page.keyboard.press('Enter'));
  await submits('São Tomé');

  await person.click(at.city);
  assert.equal(await option(person, 'São Tomé').getAttribute('aria-selected'), 'true');
  await person.use('Show earlier');
  await person.use(option(person, 'Town 5750'));
  await submits('Town 5750');
});

wall(
  'a far choice that opens a dialog does not replace the next choice',
  `<select id="town" aria-label="Town" onchange="value === 'Town 40' ? alert('Far away') : submit(value)">
    ${Array.from({ length: 50 }, (_, n) => `<option>Town ${n}`).join('')}</select>`,
  async (person, at) => {
    await person.click(at.town);
    await person.use(option(person, 'Town 40'));
    await person.reads('Far away');
    await person.use('OK');
    await person.click(at.town);
    await person.use(option(person, 'Town 41'));
    await submits('Town 41');
  },
  { devices: ['desktop'] },
);

wall(
  'a finger makes several choices, and the page hears of them once',
  TOPPINGS,
  async (person, at) => {
    await person.knows(at.toppings);
    for (const [taps, expected] of [
      [['Onion'], ['Olives', 'Onion']],
      [
        ['Basil', 'Olives'],
        ['Basil', 'Onion'],
      ],
      [['Basil', 'Onion'], []],
    ]) {
      await person.click(at.toppings);
      for (const name of taps) await person.use(option(person, name));
      await person.use('OK');
      await submits(expected);
    }
  },
  { devices: ['phone'] },
);

wall(
  'a mouse adds a choice with Ctrl or with Cmd',
  TOPPINGS,
  async (person, at) => {
    await person.knows(at.toppings);
    for (const [key, id, expected] of [
      ['Control', 'basil', ['Basil', 'Olives']],
      ['Meta', 'onion', ['Basil', 'Olives', 'Onion']],
    ]) {
      await person.page.keyboard.down(key);
      await person.click(at[id]);
      await person.page.keyboard.up(key);
      await submits(expected);
    }
  },
  { devices: ['desktop'] },
);
