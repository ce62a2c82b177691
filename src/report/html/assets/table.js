// Sorting and filtering for the tables in the markup.

const FIRST_ROWS = 25;
const collator = new Intl.Collator('en');

/** Compares names by their words, and by the values of the numbers in them. */
function compareNames(a, b) {
  const [own, other] = [a, b].map((name) => name.split(/((?:(?<![\w.])-)?\d+(?:\.\d+)?(?:e[-+]?\d+)?)/));
  const compare = (piece, at) => (at >= other.length ? 1 : at % 2 ? piece - other[at] : collator.compare(piece, other[at]));
  return own.map(compare).find(Boolean) ?? own.length - other.length;
}

function enhanceTable(table) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const texts = new Map(original.map((row) => [row, [...row.querySelectorAll('.text')].map((cell) => cell.textContent).join(' ').toLowerCase()]));
  const filter = html('input', { type: 'search', placeholder: 'Filter by name, verdict or reason', 'aria-label': 'Filter the table' });
  const more = html('button', { type: 'button' }, 'Show all');
  const count = html('span', {});
  const status = html('p', { class: 'note', role: 'status' }, count, ' ', more);
  let [rows, most] = [original, FIRST_ROWS];

  const show = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = rows.filter((row) => words.every((word) => texts.get(row).includes(word)));
    body.replaceChildren(...matching.slice(0, most));
    count.textContent = `Showing ${grouped(body.rows.length)} of ${grouped(rows.length)} rows.`;
    status.hidden = body.rows.length === rows.length;
    more.hidden = matching.length <= most;
  };
  const sort = (header) => {
    const sign = header.ariaSort === 'ascending' ? -1 : 1;
    [...header.parentNode.cells].forEach((other) => other.removeAttribute('aria-sort'));
    header.ariaSort = sign > 0 ? 'ascending' : 'descending';
    const cell = (row) => row.cells[header.cellIndex];
    const isText = original.every((row) => !('value' in cell(row).dataset));
    const value = (row) => Number(cell(row).dataset.value);
    // What is unknown comes last in either direction.
    const byValue = (a, b) => Number.isNaN(value(a)) - Number.isNaN(value(b)) || sign * (value(a) - value(b)) || 0;
    const byText = (a, b) => sign * compareNames(cell(a).textContent, cell(b).textContent);
    rows = [...original].sort(isText ? byText : byValue);
    show();
  };

  for (const header of table.tHead.rows[0].cells) {
    header.replaceChildren(html('button', { type: 'button' }, header.textContent));
    header.onclick = () => sort(header);
  }
  filter.oninput = show;
  more.onclick = () => {
    most = Infinity;
    show();
  };
  table.closest('section').querySelector('header').append(filter);
  table.parentNode.after(status);
  show();
}
