// The page's side of blocked.rs, which ends this script with a call of one of these functions.
/** @type {any} */ (globalThis).blocked ??= (() => {
  const WEB = /^(https?|about|blob|data|file|filesystem|javascript|chrome[a-z-]*):/;
  let heardKey = false;

  /** @param {KeyboardEvent} event */
  function hearKey(event) {
    heardKey = true;
    // Ours has no name. Boxes that move on at each `keyup` must not get it.
    if (!event.code && !event.keyCode) event.stopImmediatePropagation();
  }

  /** @param {any} event */
  function refuseApp(event) {
    if (!WEB.test(event.destination.url)) event.preventDefault();
  }

  /**
   * Makes a passkey request that no site could answer, so the browser shows nothing. It is refused
   * for another reason if the page's own is waiting.
   * @param {AbortSignal} [signal]
   */
  async function askBesideThePage(signal) {
    const policy = /** @type {any} */ (document).featurePolicy;
    // A frame that may not ask would report the attempt.
    if (policy?.allowsFeature('publickey-credentials-get') === false) return false;
    const publicKey = { challenge: new Uint8Array(1), rpId: '' };
    const error = await navigator.credentials?.get({ publicKey, signal }).catch((error) => error);
    return error?.name === 'OperationError';
  }

  return {
    listenForKey() {
      heardKey = false;
      addEventListener('keyup', hearKey, true);
      return true;
    },
    heardKey() {
      removeEventListener('keyup', hearKey, true);
      return heardKey;
    },
    waitsForPasskey: () => askBesideThePage(),
    /** All worlds of a document share one line to the authenticator, so ours can hang up on it. */
    async cancelPasskey() {
      if (!(await askBesideThePage())) return false;
      const request = new AbortController();
      const asked = askBesideThePage(request.signal);
      request.abort();
      await asked;
      return true;
    },
    refuseApps: () =>
      /** @type {any} */ (globalThis).navigation?.addEventListener('navigate', refuseApp),
    allowApps: () =>
      /** @type {any} */ (globalThis).navigation?.removeEventListener('navigate', refuseApp),
  };
})();
