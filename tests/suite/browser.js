// Runs before a report's own script. It uses the page as a reader would, and leaves what it saw in the title.
{
  const seen = { errors: [], requests: [] };
  const all = (selector) => [...document.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((node) => node.textContent);
  addEventListener('error', (event) => event.message && seen.errors.push(event.message));
  addEventListener('securitypolicyviolation', (event) => seen.requests.push(event.blockedURI));

  const useTable = () => {
    const table = document.querySelector('table');
    const rows = () => [...table.tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent));
    const titles = [...table.tHead.rows[0].cells];
    const column = titles.findIndex((cell) => cell.textContent === 'Bulk ESS' || cell.textContent === 'ESS');
    const sorted = () => (titles[column].querySelector('button').click(), rows());
    const filtered = (value) => (Object.assign(document.querySelector('input'), { value }).dispatchEvent(new Event('input')), rows());
    const byName = () => (titles.find((cell) => /Setting|Variable/.test(cell.textContent)).click(), rows());
    return { rows: rows(), byName: byName(), ascending: sorted(), descending: sorted(), failing: filtered('FAIL'), none: filtered('no such row'), again: filtered('') };
  };

  const lookAtCharts = () => {
    const broken = all('figure > svg').filter((picture) => /NaN|undefined|Infinity/.test(picture.outerHTML));
    seen.errors.push(...broken.map((picture) => `a chart has no number: ${picture.getAttribute('aria-label')}`));
    if (document.documentElement.scrollWidth > innerWidth) seen.errors.push('the page is wider than the window');
  };

  const chooseEverything = (titles) => {
    const select = document.querySelector(`#chains [aria-label=${titles[0]}]`);
    for (let index = 0; index < Math.min(select?.options.length, 2 * titles.length); index++) {
      Object.assign(select, { selectedIndex: index }).dispatchEvent(new Event('change'));
      lookAtCharts();
      chooseEverything(titles.slice(1));
    }
  };

  const hoverAndSave = () => {
    const marker = document.querySelector('figure path[transform]');
    const { x, y } = marker.getBoundingClientRect();
    marker.dispatchEvent(new PointerEvent('pointermove', { clientX: x + 3, clientY: y + 3, bubbles: true }));
    seen.tip = tip();
    // The file is caught before the browser would store it.
    window.Blob = function ([text]) { seen.saved = text; };
    URL.createObjectURL = () => '#';
    HTMLAnchorElement.prototype.click = function () { seen.savedName = this.download; };
    document.querySelector('.save').click();
    seen.savedRoot = new DOMParser().parseFromString(seen.saved, 'image/svg+xml').querySelector('parsererror') ? 'broken' : 'svg';
  };

  const tip = () => texts('#tooltip:not([hidden]) > *');
  const figures = () => all('figure > svg').map((picture) => picture.getAttribute('aria-label'));
  const chosen = () => all('#chains select').map((select) => select.selectedOptions[0]?.textContent);
  const setWidth = (width) => {
    document.querySelector('main').style.width = width;
    dispatchEvent(new Event('resize'));
  };

  const useKeysAndCorners = () => {
    const picture = document.querySelector('figure > svg');
    picture.focus();
    seen.byKeys = ['ArrowDown', 'ArrowDown'].map((key) => (picture.dispatchEvent(new KeyboardEvent('keydown', { key })), tip()[0]));
    const cell = document.querySelector('[aria-label$="heat map"] rect');
    const box = cell?.getBoundingClientRect();
    cell?.dispatchEvent(new PointerEvent('pointermove', { clientX: box.left + 3, clientY: box.top + 3, bubbles: true }));
    seen.inCorner = tip();
  };

  const changeModel = () => {
    const select = document.querySelector('#convergence [aria-label=Model]');
    if (!(select?.options.length > 1)) return;
    select.scrollIntoView();
    const before = select.getBoundingClientRect().top;
    Object.assign(select, { selectedIndex: 1 }).dispatchEvent(new Event('change'));
    Object.assign(seen, { jump: Math.abs(select.getBoundingClientRect().top - before), address: location.hash });
  };

  const lookAtWidths = () => {
    const opened = figures().length;
    ['beforeprint', 'afterprint'].forEach((name) => dispatchEvent(new Event(name)));
    setWidth('362px');
    Object.assign(seen, { lostFigures: opened - figures().length, narrowLabels: texts('.ranking text') });
    setWidth('');
    document.body.style.fontFamily = 'DejaVu Sans';
    seen.cutTables = all('.scroll').filter((box) => box.scrollWidth > box.clientWidth).length;
  };

  addEventListener('load', () => {
    try {
      seen.chosen = chosen();
      Object.assign(seen, { figures: figures(), labels: texts('svg text'), table: useTable() });
      if (seen.figures.length) [hoverAndSave, useKeysAndCorners, changeModel].forEach((use) => use());
      all('#chains .note button').forEach((button) => button.click());
      lookAtCharts();
      chooseEverything(['Model', 'Setting', 'Replicate']);
      lookAtWidths();
    } catch (error) {
      seen.errors.push(error.stack);
    }
    setTimeout(() => {
      seen.requests.push(...performance.getEntriesByType('resource').map((entry) => entry.name));
      seen.injected = 'injected' in window || all('img, b').length > 0;
      const bytes = new TextEncoder().encode(JSON.stringify(seen));
      document.title = `seen:${[...bytes].join(',')}:`;
      // Firefox cannot print the page. Its processes share one pipe, in which only short writes stay whole.
      for (const piece of [...document.title.match(/.{1,400}/g), 'end']) window.dump?.(`<piece>${piece}</piece>\n`);
    }, 100);
  });
}
