// Only what trusted events typed is sent, so a script that sets the field's value gets nowhere.
const form = document.forms[0];
const code = /** @type {HTMLInputElement} */ (document.getElementById('code'));
const typed = /** @type {HTMLInputElement} */ (document.getElementById('typed'));
let sent = false;

code.addEventListener('input', (event) => {
  // NFKC turns the full-width digits of East Asian keyboards into plain ones.
  typed.value = event.isTrusted ? code.value.normalize('NFKC').replace(/\D/g, '') : '';
  if (typed.value.length === 6) form.requestSubmit();
});

// Enter right after the sixth digit would send the code twice.
form.addEventListener('submit', (event) => {
  if (sent) event.preventDefault();
  sent = true;
});
