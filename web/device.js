// How the person is working the viewer, and how much of the screen their keyboard has left.

/** Under these heights a keyboard is up, and only what typing needs is shown. */
const CRAMPED_UPRIGHT_PX = 560;
const CRAMPED_SIDEWAYS_PX = 270;
/** Under this height a sheet needs all of an upright screen. */
const TINY_UPRIGHT_PX = 400;

const { classList, style } = document.body;

export const isTouch = () => classList.contains('touch');

classList.toggle('touch', matchMedia('(pointer: coarse)').matches);
// A laptop can have both. Switching after the press keeps the layout still during it.
addEventListener(
  'pointerup',
  (event) => classList.toggle('touch', event.pointerType !== 'mouse'),
  true,
);

/** iOS lays its keyboard over the page and scrolls it, so follow the part that stays visible. */
function fitScreen() {
  if (!visualViewport || visualViewport.scale > 1.01) return;
  const { width, height, offsetTop } = visualViewport;
  style.height = `${height}px`;
  style.top = `${offsetTop}px`;
  const typing = isTouch() && !!document.activeElement?.matches('#keys, #form-fields input');
  const upright = width < 560;
  const short = height < (upright ? CRAMPED_UPRIGHT_PX : CRAMPED_SIDEWAYS_PX);
  classList.toggle('cramped', typing && short);
  classList.toggle('short', upright && short);
  classList.toggle('tiny', upright ? height < TINY_UPRIGHT_PX : short);
  if (document.activeElement?.matches(':is(dialog, #form) :is(input, textarea)')) {
    document.activeElement.scrollIntoView({ block: 'nearest' });
  }
}

fitScreen();
visualViewport?.addEventListener('resize', fitScreen);
visualViewport?.addEventListener('scroll', fitScreen);
addEventListener('focusin', fitScreen);
addEventListener('focusout', fitScreen);
