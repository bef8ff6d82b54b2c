// Draws the page's form as real inputs. It is part of the first reply, so that a person can type
// before the socket is open and the rest of the viewer has come. form.js sends what they type.
//
// Values stay in this page's memory until they are sent, and are never stored.
import { byId, make } from './dom.js';
import { showOrigin } from './origin.js';
import { recall } from './storage.js';

/** @import { Form, FormAnswer, FormChoice, FormField } from './messages.js' */

const KEPT = 'Already filled in';

const panel = /** @type {HTMLFormElement} */ (byId('form'));

export const state = {
  /** The form that the inputs stand for. @type {Form | undefined} */
  form: undefined,
  /** The person has chosen the picture's controls, and keeps them until they choose again. */
  prefersPicture: recall('controls') === 'picture',
  /** An answer that has had no result yet. @type {FormAnswer | undefined} */
  pending: undefined,
  /** Delivers `pending`, once there is a socket to do it with. */
  deliver() {},
};

/** What was typed for the present origin, by field. It outlives a reload of the remote page. */
const drafts = new Map();
/** @type {Map<string, HTMLInputElement>} */
const inputs = new Map();
/** @type {Map<string, HTMLElement>} */
const choices = new Map();
let draftsOrigin = '';

export const isFormOpen = () => !panel.hidden;
export const hasDraft = () => [...drafts.values()].some(Boolean);

/** The part of an id that stays the same when the form is sent. @param {Form} [form] */
const nameOf = (form) => form?.formId.split('-')[0];

/** @param {FormField} field */
const draftKey = ({ id, label }) => `${id} ${label.replace(/\d/g, '')}`;

/** A screen reader reads out every write. @type {(element: Element, text?: string) => void} */
export function write(element, text = '') {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {FormField} field */
function rowOf(field) {
  const input = make('input', {
    id: `form-field-${field.id}`,
    name: field.id,
    type: field.kind === 'password' ? 'password' : 'text',
    value: drafts.get(draftKey(field)) ?? '',
    inputMode: field.inputMode,
    autocomplete: field.autocomplete,
    spellcheck: false,
    dir: 'auto',
    'aria-describedby': `form-message form-privacy-${field.id}`,
    oninput: () => drafts.set(draftKey(field), input.value),
  });
  input.setAttribute('autocapitalize', 'off');
  input.setAttribute('autocorrect', 'off');
  inputs.set(field.id, input);
  const isHidden = field.secret && state.form?.shielded;
  const privacy = make(
    'small',
    { id: `form-privacy-${field.id}`, className: isHidden ? 'hidden' : '' },
    isHidden ? 'Hidden from the agent' : 'Agent can read this',
  );
  const label = make('label', { htmlFor: input.id });
  return make('div', { 'data-kind': field.kind }, label, input, privacy);
}

/** @param {FormField} field */
function updateRow(field) {
  const input = /** @type {HTMLInputElement} */ (inputs.get(field.id));
  const isKept = field.filled && field.secret && field.kind !== 'code';
  write(/** @type {Element} */ (input.previousElementSibling), field.label);
  input.required = field.kind === 'code' || (field.required && !isKept);
  input.placeholder = isKept ? KEPT : (field.placeholder ?? '');
  if (!drafts.has(draftKey(field))) input.value = field.value ?? '';
}

/** A choice keeps its element, which may have the focus or a tick. @param {FormChoice} choice */
function choiceOf({ id, label, checked }) {
  const element =
    choices.get(id) ??
    (checked === undefined
      ? make('button', { type: 'button', onclick: () => submit(id) }, make('span'))
      : make('label', {}, make('input', { type: 'checkbox', name: id, checked }), make('span')));
  write(/** @type {Element} */ (element.lastChild), label);
  choices.set(id, element);
  return element;
}

/** @param {HTMLElement} parent @param {HTMLElement[]} children */
function setChildren(parent, children) {
  for (const old of [...parent.children]) if (!children.some((one) => one === old)) old.remove();
  for (const child of children) if (child.parentNode !== parent) parent.append(child);
}

/** @param {boolean} open */
export function openForm(open) {
  panel.hidden = !open;
  document.body.classList.toggle('form', open);
}

/** Gives the keyboard to the first field that needs it. */
export function focusForm() {
  const all = [...inputs.values()];
  const input = all.find((one) => !one.value && one.placeholder !== KEPT) ?? all.at(-1);
  input?.focus();
  input?.select();
}

/** @param {Form} form */
export function showForm(form) {
  const isNew = nameOf(form) !== nameOf(state.form);
  // Keys that were meant for one site must not run on into another's form.
  const hasMovedSite = form.origin !== draftsOrigin && hasDraft();
  if (form.origin !== draftsOrigin) drafts.clear();
  [state.form, draftsOrigin] = [form, form.origin];
  if (isNew) {
    inputs.clear();
    choices.clear();
    byId('form-fields').replaceChildren(...form.fields.map(rowOf));
  }
  form.fields.forEach(updateRow);
  const withTick = (/** @type {boolean} */ has) =>
    form.choices.filter(({ checked }) => (checked !== undefined) === has).map(choiceOf);
  setChildren(byId('form-ticks'), withTick(true));
  setChildren(byId('form-choices'), withTick(false));
  showOrigin(byId('form-origin'), form.origin);
  write(byId('form-button'), form.button && `Presses “${form.button}”`);
  if (!state.pending && (form.message || isNew)) write(byId('form-message'), form.message);
  panel.classList.remove('passed');
  if (state.prefersPicture || !(isNew || panel.hidden)) return;
  openForm(true);
  if (hasMovedSite) byId('form-title').focus();
  else focusForm();
}

/** Takes the inputs away, but not what was typed: the form may be back in a moment. */
export function dropForm() {
  state.form = undefined;
  inputs.clear();
  for (const id of ['fields', 'ticks', 'choices', 'message']) byId(`form-${id}`).replaceChildren();
}

/** @param {(id: string) => boolean} [which] By default, all. */
export function forgetValues(which = () => true) {
  for (const key of drafts.keys()) if (which(key)) drafts.delete(key);
  for (const field of state.form?.fields ?? []) updateRow(field);
}

/** @param {FormAnswer} [answer] */
export function setPending(answer) {
  state.pending = answer;
  // Unlike `disabled`, this leaves a screen reader where it is.
  for (const button of panel.querySelectorAll('button'))
    button.ariaDisabled = answer ? 'true' : null;
  write(byId('form-status'), answer && 'Sending…');
}

/** @param {string} [choice] A link or a button, which gets no secret. */
function submit(choice) {
  if (!state.form || state.pending) return;
  /** @type {FormAnswer['values']} */
  const values = {};
  for (const field of state.form.fields) {
    // A lone surrogate is not JSON that handback can read.
    const value = inputs.get(field.id)?.value.replace(/\p{Surrogate}/gu, '\ufffd') ?? '';
    if (value !== (field.value ?? '') && !(choice && field.secret)) values[field.id] = value;
  }
  for (const box of byId('form-ticks').querySelectorAll('input')) values[box.name] = box.checked;
  write(byId('form-message'));
  setPending({ formId: state.form.formId, values, choice });
  state.deliver();
}

panel.addEventListener('submit', (event) => {
  event.preventDefault();
  submit();
});
// Enter goes on to the next field that is still needed.
panel.addEventListener('keydown', (event) => {
  const all = [...inputs.values()];
  const at = all.findIndex((input) => input === event.target);
  const next = all.slice(at + 1).find((input) => input.required && !input.value);
  if (event.key !== 'Enter' || event.isComposing || at < 0 || !next) return;
  event.preventDefault();
  next.focus();
});
