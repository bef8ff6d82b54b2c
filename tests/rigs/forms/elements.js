// Forms of masks, web components and Vue. The page's address names the one to show.
import '@material/web/button/filled-button.js';
import '@material/web/textfield/outlined-text-field.js';
import '@shoelace-style/shoelace/dist/components/button/button.js';
import '@shoelace-style/shoelace/dist/components/checkbox/checkbox.js';
import '@shoelace-style/shoelace/dist/components/input/input.js';
import '@shoelace-style/shoelace/dist/themes/light.css';
import Cleave from 'cleave.js';
import IMask from 'imask';
import Inputmask from 'inputmask';
import { LitElement, html } from 'lit';
import { createApp, h, ref } from 'vue';
import VueOtpInput from 'vue3-otp-input';
import { root, submit, submitting } from './shared.js';

/** Shows a form that sends what its named fields hold, and returns those. */
function showForm(fields, tidy = (value) => value) {
  root.innerHTML = `<form>${fields}</form>`;
  const named = [...root.querySelectorAll('[name]')];
  const entry = (field) => [field.getAttribute('name'), tidy(field.value)];
  root.firstChild.onsubmit = submitting(() => Object.fromEntries(named.map(entry)));
  return named;
}

const showCard = () =>
  showForm(
    `<label>Card number <input name="card_number" autocomplete="cc-number"></label>
    <label>Expiry <input name="card_expiry" placeholder="MM/YY"></label>
    <label>Security code <input name="card_code" maxlength="4"></label><button>Pay $20</button>`,
    (value) => value.replace(/\D/g, ''),
  );

function showLit(mode) {
  const shadowRootOptions = { mode };
  class TextField extends LitElement {
    static shadowRootOptions = shadowRootOptions;
    render() {
      return html`<label>
        ${this.getAttribute('caption')}
        <input
          type=${this.getAttribute('kind')}
          @input=${({ target }) => (this.value = target.value)}
        />
      </label>`;
    }
  }
  class SignIn extends LitElement {
    static shadowRootOptions = shadowRootOptions;
    send() {
      const [username, password] = [...this.renderRoot.querySelectorAll('text-field')].map(
        (one) => one.value,
      );
      submit({ username, password });
    }
    render() {
      return html`<text-field caption="Email" kind="email"></text-field>
        <text-field caption="Password" kind="password"></text-field>
        <button @click=${this.send}>Sign in</button>`;
    }
  }
  customElements.define('text-field', TextField);
  customElements.define('sign-in', SignIn);
  root.innerHTML = '<sign-in></sign-in>';
}

const PAGES = {
  imask() {
    const masks = ['0000 0000 0000 0000', '00{/}00', '000[0]'];
    showCard().forEach((input, at) => IMask(input, { mask: masks[at], lazy: at > 0 }));
  },

  'imask-code'() {
    const [input] = showForm(
      '<label>Verification code <input name="code"></label><button>Verify</button>',
      (value) => value.replace('-', ''),
    );
    IMask(input, { mask: '000-000', lazy: false });
  },

  'lit-open': () => showLit('open'),
  'lit-closed': () => showLit('closed'),

  'shadow-boxes'() {
    class DigitBox extends HTMLElement {
      connectedCallback() {
        this.attachShadow({ mode: 'open', delegatesFocus: true }).innerHTML =
          '<input maxlength="1" size="1">';
        this.oninput = () => this.nextElementSibling?.focus();
      }
    }
    customElements.define('digit-box', DigitBox);
    root.innerHTML = `<p>Enter your code</p>${'<digit-box></digit-box>'.repeat(6)}<button>Verify</button>`;
    const digits = () =>
      [...root.querySelectorAll('digit-box')].map((box) => box.shadowRoot.firstChild.value);
    root.querySelector('button').onclick = () => submit({ code: digits().join('') });
  },

  shoelace: () =>
    showForm(`<sl-input name="username" label="Email" type="email"></sl-input>
      <sl-input name="password" label="Password" type="password" password-toggle></sl-input>
      <sl-checkbox>Remember me</sl-checkbox><sl-button type="submit">Sign in</sl-button>`),

  material: () =>
    showForm(`<md-outlined-text-field name="username" label="Username"></md-outlined-text-field>
      <md-outlined-text-field name="password" label="Password" type="password"></md-outlined-text-field>
      <md-filled-button type="submit">Sign in</md-filled-button>`),

  inputmask() {
    const masks = ['9999 9999 9999 9999', '99/99', '999'];
    showCard().forEach((input, at) => Inputmask(masks[at]).mask(input));
  },

  cleave() {
    const options = [
      { creditCard: true },
      { date: true, datePattern: ['m', 'y'] },
      { blocks: [3] },
    ];
    showCard().forEach((input, at) => new Cleave(input, options[at]));
  },

  'vue3-otp-input'() {
    const code = ref('');
    const boxes = () =>
      h(VueOtpInput, {
        numInputs: 6,
        inputClasses: 'box',
        onOnChange: (value) => (code.value = value),
      });
    const onSubmit = submitting(() => ({ code: code.value }));
    const parts = () => [h('p', 'Enter the code that we sent you'), boxes(), h('button', 'Verify')];
    createApp(() => h('form', { onSubmit }, parts())).mount(root);
  },
};

PAGES[location.pathname.slice(1)]();
