// Knows whether a text that scrolls has been seen to its end, and offers a button that scrolls on.

/** How much of a screenful one press moves on. */
const PAGE = 0.8;

/**
 * @param {HTMLElement} scroller
 * @param {HTMLElement} end Comes right after the text.
 * @param {HTMLElement} readOn Shown until the end has been seen.
 * @param {() => void} onChange
 */
export function readToEnd(scroller, end, readOn, onChange) {
  const observer = new IntersectionObserver(
    (changes) => {
      reader.isRead = changes.some((change) => change.isIntersecting);
      if (reader.isRead) observer.disconnect();
      readOn.hidden = reader.isRead;
      onChange();
    },
    // A quick swipe can carry the end past the top between two frames.
    { root: scroller, rootMargin: '1000000px 0px 0px' },
  );
  const reader = {
    isRead: false,
    /** @param {HTMLElement} changed The part of the text that is new. */
    restart(changed) {
      const above = scroller.getBoundingClientRect().top - changed.getBoundingClientRect().top;
      if (above > 0) scroller.scrollBy(0, -above);
      reader.isRead = false;
      observer.disconnect();
      observer.takeRecords();
      observer.observe(end);
      onChange();
    },
  };
  readOn.addEventListener('click', () => scroller.scrollBy(0, scroller.clientHeight * PAGE));
  return reader;
}
