// Runs in an isolated world of the agent's, such as Playwright's. Such a world has its own wrappers
// for the page's elements, so a field can read `[redacted]` here while the page reads its value.
(/** @type {string} */ askEvent) => {
  if (Object.hasOwn(globalThis, askEvent)) return;
  Object.defineProperty(globalThis, askEvent, { value: true });
  /** @param {Element} element */
  const holdsSecret = (element) =>
    !element.dispatchEvent(new Event(askEvent, { cancelable: true }));
  for (const { prototype } of [HTMLInputElement, HTMLTextAreaElement]) {
    const own = Object.getOwnPropertyDescriptor(prototype, 'value');
    Object.defineProperty(prototype, 'value', {
      ...own,
      get() {
        return holdsSecret(this) ? '[redacted]' : own?.get?.call(this);
      },
    });
  }
};
