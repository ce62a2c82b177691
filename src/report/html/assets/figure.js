// A figure: one SVG with its legend, a caption, values on hover, and a button that saves it.

const tooltip = html('div', { id: 'tooltip', role: 'status', hidden: '' });

/** Draws `keys` in rows, or one a row for a list. A key has a `text`, and the style of a `line`, of a `dot` or of both. */
function drawLegend(keys, { left: start, top, width, isList }) {
  const shown = keys.filter(Boolean).map((key) => {
    const [text, sample] = [fit(key.text, Math.min(width - 30, 330)), key.line ? 22 : 10];
    return { key, text, sample, length: sample + 5 + textWidth(text) };
  });
  // Many keys are easier to read in columns.
  const column = shown.length > 8 ? Math.max(...shown.map(({ length }) => length)) : 0;
  let [left, baseline] = [0, top + 12];
  const nodes = shown.flatMap(({ key, text, sample, length }) => {
    const own = Math.max(length, column);
    if (left > 0 && (isList || left + own > width)) [left, baseline] = [0, baseline + 17];
    const at = start + left;
    left += own + 16;
    return [
      key.line && stroke(`M${round(at)} ${baseline - 4}h${sample}`, key.line),
      key.dot && marker(at + sample / 2, baseline - 4, key.dot),
      label(at + sample + 5, baseline, text),
    ];
  });
  return { nodes, bottom: nodes.length ? baseline + 8 : top };
}

/** Adds to `parent` a figure of `panels` in rows of `across`, or of a divisor of that if space is short. */
function addPanels(parent, { panels, across = panels.length, narrowest = 280, height = 250, ...figure }) {
  addFigure(parent, figure, (room, targets) => {
    let columns = Math.max(1, Math.min(across, Math.floor(room / narrowest)));
    while (across % columns) columns--;
    const width = room / columns;
    const box = (at) => ({ left: (at % columns) * width, top: Math.floor(at / columns) * height, width, height });
    const nodes = panels.map((panel, at) => drawPanel(panel, box(at), targets));
    return { nodes, height: Math.ceil(panels.length / columns) * height };
  });
}

/** Adds to `parent` a figure that `draw(room, targets)` makes; a target is [x, y, function that gives its tip,
 * distance from which it is found]. */
function addFigure(parent, { name, caption, legend = [], legendBeside, half }, draw) {
  const save = html('button', { type: 'button', class: 'save' }, 'Save SVG');
  const figure = parent.appendChild(html('figure', { class: half ? 'half' : undefined }, html('figcaption', {}, html('span', {}, caption), save)));
  const targets = [];
  const width = Math.max(figure.clientWidth, 280);
  const room = legendBeside && width >= 720 ? Math.round(0.62 * width) : width;
  const drawn = draw(room, targets);
  const keys = drawLegend(legend, room < width ? { left: room + 12, top: 4, width: width - room - 12, isList: true } : { left: 0, top: drawn.height, width });
  const height = Math.max(drawn.height, keys.bottom);
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  const picture = svg('svg', { ...size, role: 'img', 'aria-label': printable(name), tabindex: 0, 'font-family': FONT, 'font-size': 11 }, drawn.nodes, keys.nodes);
  figure.prepend(picture);
  picture.onpointermove = picture.onpointerdown = (event) => showNearest(event, picture, targets);
  picture.onpointerleave = (event) => event.pointerType === 'touch' || hideTip();
  stepByKeys(picture, targets);
  const subject = parent.closest('[data-subject]')?.dataset.subject;
  const title = printable([name, subject, document.querySelector('h1').textContent].filter(Boolean).join(' · '));
  save.onclick = () => download(standalone(picture, title), title);
}

const halo = svg('circle', { r: 6.5, fill: 'none', stroke: 'var(--ink)', 'pointer-events': 'none' });

function showNearest(event, picture, targets) {
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
  const distance = ([x, y]) => Math.hypot(x - at.x, y - at.y);
  const nearest = targets.reduce((best, target) => (distance(target) < distance(best) ? target : best), [Infinity, 0]);
  if (distance(nearest) > Math.max(40, nearest[3] ?? 0)) hideTip();
  else showTip(picture, nearest, { x: event.clientX, y: event.clientY });
}

/** Lets the arrow keys go through the `targets` of `picture`, and Page Up and Down through a tenth of them. */
function stepByKeys(picture, targets) {
  let at = -1;
  const page = Math.ceil(targets.length / 10);
  const steps = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
  picture.onblur = hideTip;
  picture.onkeydown = (event) => {
    if (event.key === 'Escape') hideTip();
    if (!Object.hasOwn(steps, event.key) || !targets.length) return;
    event.preventDefault();
    at = Math.max(0, Math.min(at + steps[event.key], targets.length - 1));
    showTip(picture, targets[at], new DOMPoint(targets[at][0], targets[at][1]).matrixTransform(picture.getScreenCTM()));
  };
}

/** Marks a target of `picture`, and shows its tip beside a `place` in the window. */
function showTip(picture, [cx, cy, tip], place) {
  const [title, ...lines] = tip().filter(Boolean).map(printable);
  picture.append(fill(halo, { cx, cy }, []));
  tooltip.replaceChildren(html('strong', {}, title), ...lines.map((text) => html('div', {}, text)));
  tooltip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const below = place.y + 16 + tooltip.offsetHeight < clientHeight;
  tooltip.style.left = `${Math.max(0, Math.min(place.x + 14, clientWidth - tooltip.offsetWidth - 6))}px`;
  tooltip.style.top = `${place.y + (below ? 16 : -tooltip.offsetHeight - 10)}px`;
}

function hideTip() {
  tooltip.hidden = true;
  halo.remove();
}

/** The text of an SVG file of `picture` under a `title`, in the colours for white paper whatever the page's theme. */
function standalone(picture, title) {
  hideTip();
  const copy = picture.cloneNode(true);
  const [{ width, height }, above] = [picture.viewBox.baseVal, 26];
  fill(copy, { height: height + above, viewBox: `0 ${-above} ${width} ${height + above}` }, []).removeAttribute('tabindex');
  copy.prepend(svg('title', {}, title), label(0, -10, fit(title, width, 13, 600), { size: 13, weight: 600 }));
  const paper = document.body.appendChild(html('div', { class: 'paper' }));
  const colours = getComputedStyle(paper);
  for (const attribute of [...copy.querySelectorAll('*')].flatMap((node) => [...node.attributes])) {
    attribute.value = attribute.value.replace(/^var\((.*)\)$/, (_, name) => colours.getPropertyValue(name).trim());
  }
  paper.remove();
  return new XMLSerializer().serializeToString(copy);
}

function download(text, name) {
  const href = URL.createObjectURL(new Blob([text], { type: 'image/svg+xml' }));
  html('a', { href, download: `${name.replace(/[^\p{L}\p{N}=.]+/gu, '-').slice(0, 120)}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
