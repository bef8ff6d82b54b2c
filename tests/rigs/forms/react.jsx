// Forms in React, each with its library's plainest use. The page's address names the one to show.
import * as Mantine from '@mantine/core';
import '@mantine/core/styles.css';
import * as Radix from '@radix-ui/react-one-time-password-field';
import { OTPInput } from 'input-otp';
import { useEffect, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { useForm } from 'react-hook-form';
import { PatternFormat } from 'react-number-format';
import OtpInput from 'react-otp-input';
import verificationInput from 'react-verification-input';
import { root, submit, submitting } from './shared.js';

const VerificationInput = verificationInput.default;

/** State, and the props of a controlled input for one of its keys. */
function useFields() {
  const [values, setValues] = useState({});
  const bind = (key) => ({
    value: values[key] ?? '',
    onChange: ({ target }) => setValues({ ...values, [key]: target.value }),
  });
  return [values, bind];
}

function CodeForm({ render, button = true }) {
  const [code, setCode] = useState('');
  return (
    <form onSubmit={submitting(() => ({ code }))}>
      <p>Enter the code that we sent to your phone</p>
      {render(code, setCode)}
      {button && <button disabled={code.length < 6}>Verify</button>}
    </form>
  );
}

const slots = ({ slots }) =>
  slots.map(({ char }, at) => (
    <div key={at} style={{ width: 40, height: 48, border: '1px solid' }}>
      {char}
    </div>
  ));
const inputOtp = (more) => (code, setCode) => (
  <div style={{ width: 260 }}>
    <style>{'.slots { display: flex }'}</style>
    <OTPInput
      maxLength={6}
      value={code}
      onChange={setCode}
      render={slots}
      containerClassName="slots"
      {...more}
    />
  </div>
);
const reactOtpInput = (code, setCode) => (
  <OtpInput
    value={code}
    onChange={setCode}
    numInputs={6}
    renderInput={(props) => <input {...props} />}
  />
);

const PAGES = {
  controlled() {
    const [values, bind] = useFields();
    return (
      <div>
        <input placeholder="Email" {...bind('username')} />
        <input placeholder="Password" type="password" {...bind('password')} />
        <div role="button" onClick={() => submit(values)}>
          Log in
        </div>
      </div>
    );
  },

  'address-first'() {
    const [values, bind] = useFields();
    const [isKnown, setKnown] = useState(false);
    const next = (event) => {
      event.preventDefault();
      setTimeout(setKnown, 300, true);
    };
    const hidden = { position: 'absolute', opacity: 0, height: 0 };
    return isKnown ? (
      <form key="password" onSubmit={submitting(() => values)}>
        <input readOnly value={values.username} aria-label="Email" />
        <input type="password" aria-label="Enter your password" autoFocus {...bind('password')} />
        <button>Next</button>
      </form>
    ) : (
      <form onSubmit={next}>
        <input type="email" aria-label="Email or phone" {...bind('username')} />
        <input type="password" name="hiddenPassword" tabIndex={-1} style={hidden} />
        <button>Next</button>
      </form>
    );
  },

  'input-otp': () => <CodeForm render={inputOtp()} />,
  'input-otp-itself': () => (
    <CodeForm render={inputOtp({ onComplete: (code) => submit({ code }) })} />
  ),
  'react-otp-input': () => <CodeForm render={reactOtpInput} />,

  'react-otp-input-itself'() {
    const [code, setCode] = useState('');
    useEffect(() => {
      const timer = setTimeout(() => code.length === 6 && submit({ code }), 400);
      return () => clearTimeout(timer);
    }, [code]);
    return (
      <form onSubmit={submitting(() => ({ code }))}>
        <p>Enter the code that we sent to your phone</p>
        {reactOtpInput(code, setCode)}
        <button>Verify</button>
      </form>
    );
  },

  'react-hook-form'() {
    const { register, handleSubmit, formState } = useForm({ mode: 'onBlur' });
    return (
      <form onSubmit={handleSubmit(submit)}>
        <label>
          Work email <input {...register('username', { required: true })} />
        </label>
        <label>
          Password{' '}
          <input type="password" {...register('password', { minLength: 8, required: true })} />
        </label>
        <button disabled={!formState.isValid}>Sign in</button>
      </form>
    );
  },

  'react-verification-input': () => (
    <CodeForm render={(code, setCode) => <VerificationInput value={code} onChange={setCode} />} />
  ),

  radix: () => (
    <CodeForm
      render={(code, setCode) => (
        <Radix.Root value={code} onValueChange={setCode} autoSubmit style={{ display: 'flex' }}>
          {[1, 2, 3, 4, 5, 6].map((key) => (
            <Radix.Input key={key} style={{ width: 24 }} />
          ))}
          <Radix.HiddenInput />
        </Radix.Root>
      )}
    />
  ),

  'mantine-pin': () => (
    <CodeForm
      render={(code, setCode) => (
        <Mantine.PinInput length={6} type="number" value={code} onChange={setCode} />
      )}
    />
  ),

  mantine() {
    const [values, bind] = useFields();
    return (
      <form onSubmit={submitting(() => values)}>
        <Mantine.TextInput label="Email" required {...bind('username')} />
        <Mantine.PasswordInput label="Password" required {...bind('password')} />
        <Mantine.Checkbox label="Keep me signed in" />
        <Mantine.Button type="submit">Sign in</Mantine.Button>
      </form>
    );
  },

  'react-number-format'() {
    const [values, setValues] = useState({});
    const field = (key, label, format) => (
      <label>
        {label}
        <PatternFormat
          format={format}
          mask="_"
          allowEmptyFormatting
          onValueChange={({ value }) => setValues((old) => ({ ...old, [key]: value }))}
        />
      </label>
    );
    return (
      <form onSubmit={submitting(() => values)}>
        {field('card_number', 'Card number', '#### #### #### ####')}
        {field('card_expiry', 'Expiry', '##/##')}
        {field('card_code', 'CVC', '###')}
        <button>Pay</button>
      </form>
    );
  },
};

const Page = PAGES[location.pathname.slice(1)];
createRoot(root).render(
  <Mantine.MantineProvider>
    <Page />
  </Mantine.MantineProvider>,
);
