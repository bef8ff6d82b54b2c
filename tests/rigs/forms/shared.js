// What the pages of tests/rigs/form-widgets.test.mjs have in common.

export const root = document.querySelector('main');

/** Asks the site, and shows its answer as a single-page app would. */
export async function submit(values) {
  const reply = await fetch('/check', { method: 'POST', body: JSON.stringify(values) });
  if (reply.ok) document.body.innerHTML = '<h1>Your account</h1><p>No orders yet.</p>';
  else document.querySelector('#said').textContent = 'That did not work. Try again.';
}

/** A handler for a form's `submit`. */
export const submitting = (values) => (event) => {
  event.preventDefault();
  submit(values());
};
