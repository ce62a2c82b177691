// Elements, numbers and names. Text only ever enters the page as text nodes.

const FONT = 'Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif';

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(key, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** Shows control characters as escapes; they would reorder a line, or make a saved SVG invalid. */
const printable = (text) =>
  text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);

/** A message, with what stands between backticks as code. */
const prose = (text) => printable(text).split(/`([^`]*)`/).map((piece, at) => (at % 2 ? html('code', {}, piece) : piece));

const ruler = document.createElement('canvas').getContext('2d');

function textWidth(text, size = 11, weight = 400) {
  ruler.font = `${weight} ${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

/** Cuts the middle out of `text` until it fits, since names tend to differ at their ends. */
function fit(text, width, size, weight) {
  let short = printable(text);
  const letters = [...short];
  for (let kept = Math.min(letters.length - 1, Math.floor(width / 3)); kept > 2; kept--) {
    if (textWidth(short, size, weight) <= width) break;
    const head = Math.floor(kept / 3);
    short = `${letters.slice(0, head).join('')}…${letters.slice(head - kept).join('')}`;
  }
  return short;
}

function label(x, y, text, { anchor, size, colour = 'var(--ink)', weight, transform } = {}) {
  const place = { x: round(x), y: round(y), 'text-anchor': anchor, transform };
  return svg('text', { ...place, 'font-size': size, 'font-weight': weight, fill: colour }, text);
}

const round = (pixels) => Math.round(pixels * 10) / 10;

function significant(value, digits = 3) {
  if (!Number.isFinite(value)) return '–';
  const [rounded, size] = [Number(value.toPrecision(digits)), Math.abs(value)];
  const isPlain = size === 0 || (size >= 1e-4 && size < Math.max(1e7, 10 ** digits));
  return (isPlain ? String(rounded) : rounded.toExponential().replace('+', '')).replaceAll('-', '−');
}

/** A count or rate: 412, 21.1k, 51M. */
function amount(value, digits = 3) {
  const size = Math.abs(value);
  const [unit, suffix] = [[1e9, 'G'], [1e6, 'M'], [1e3, 'k']].find(([unit]) => size >= unit && size < 1e12) ?? [1, ''];
  return Number.isFinite(value) ? significant(value / unit, digits) + suffix : '–';
}

function duration(seconds) {
  const [unit, name] = seconds >= 1 ? [1, 's'] : seconds >= 1e-3 ? [1e-3, 'ms'] : [1e-6, 'µs'];
  return `${amount(seconds / unit)} ${name}`;
}

const grouped = (count) => count.toLocaleString('en');

/** The lists of numbers in a digest's `Levels`. */
function decode({ low, high, levels }) {
  const digits = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
  const value = ([first, second]) => {
    const share = (64 * digits.indexOf(first) + digits.indexOf(second)) / 4095;
    return first === '.' ? NaN : low === high ? low : low * (1 - share) + high * share;
  };
  return levels.map((text) => (text.match(/../g) ?? []).map(value));
}

/** At `most` evenly spaced `items`, with the first and the last. */
function spaced(items, most) {
  if (items.length <= most) return items;
  return Array.from({ length: most }, (_, index) => items[Math.round((index * (items.length - 1)) / (most - 1))]);
}

/** The `items` in lists of equal `key`, in order of appearance. */
function groups(items, key) {
  const lists = new Map();
  for (const item of items) {
    const own = JSON.stringify(key(item));
    if (!lists.has(own)) lists.set(own, []);
    lists.get(own).push(item);
  }
  return [...lists.values()];
}
