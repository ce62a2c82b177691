// Efficiency and acceptance against swept values, and against each other.

const MOST_LINES = 8;
const MOST_MARKERS = 600;
const MOST_CELLS = 40;

/** The axis of the sweep `at` in some lists of swept values, with `place` for the position of a value. */
function sweepAxis(lists, at) {
  const { key, log } = lists[0][at];
  const values = [...new Set(lists.map((swept) => swept[at].value))];
  const isNumeric = values.every((value) => typeof value === 'number');
  if (!isNumeric) return { label: key, at, values, categories: values.map(sweptText), place: (value) => values.indexOf(value) };
  values.sort((a, b) => a - b);
  // A list of values that grow by factors is a logarithmic sweep too.
  const [least, middle, most] = [values[0], values[(values.length - 1) >> 1], values.at(-1)];
  const growsByFactors = least > 0 && most >= 10 * least && middle - least < 0.3 * (most - least);
  return { label: key, at, values, log: log || growsByFactors, whole: values.every(Number.isInteger), place: Number };
}

const sweepAxes = (lists) => lists[0].map((_, at) => sweepAxis(lists, at)).filter((axis) => axis.values.length > 1);
const sweptText = (value) => (typeof value === 'number' && !Number.isInteger(value) ? significant(value, 4) : String(value));
const otherValues = (swept, axis, write = String) =>
  swept.filter((_, at) => at !== axis.at).map(({ key, value }) => `${key}=${write(value)}`).join(' ');
const inStudyOrder = (results) => [...results].sort((a, b) => a.setting.index - b.setting.index);
const bestOf = (results) => results.reduce((a, b) => (b.place < a.place ? b : a));
const ACCEPTANCE_AXIS = { label: 'Acceptance rate', include: [0], within: [0, 1.04] };

/** From zero, where a peak is plainest, unless that would press most of the `results` flat. */
function efficiencyAxis(results, metric) {
  const sorted = results.map((result) => result.efficiency).sort((a, b) => a - b);
  const log = sorted[sorted.length >> 1] < sorted.at(-1) / 30;
  return log ? { label: metric, log } : { label: metric, include: [0], within: [0, Infinity] };
}

/** At `most` about evenly spaced `items`, among them `best`. */
function spacedWith(items, most, best) {
  const kept = new Set([...spaced(items, most - 1), best]);
  return items.length <= most ? items : items.filter((item) => kept.has(item));
}

const onlyShown = (shown, all, noun) => (shown < all ? ` Only ${grouped(shown)} of ${grouped(all)} ${noun} are drawn.` : '');

function addSweeps(parent, study, model) {
  const measured = inStudyOrder(model.results.filter((result) => result.efficiency));
  const grids = groups(measured, (result) => result.setting.entry).filter((grid) => grid.length > 1);
  for (const grid of grids.slice(0, MOST_LINES)) {
    const axes = sweepAxes(grid.map((result) => result.setting.swept));
    axes.slice(0, 3).forEach((axis) => addSweep(parent, grid, axis, study.metric));
    if (axes.length > 1) addHeatMap(parent, grid, axes, study.metric);
  }
  if (grids.length > MOST_LINES) parent.append(html('p', { class: 'note' }, onlyShown(MOST_LINES, grids.length, 'sweeps')));
  if (grids.length) addAcceptance(parent, measured, study.metric);
  addModelSweeps(parent, study, model);
}

function addSweep(parent, grid, axis, metric) {
  const position = (result) => axis.place(result.setting.swept[axis.at].value);
  const all = groups(grid, (result) => otherValues(result.setting.swept, axis));
  const chosen = spacedWith(all, MOST_LINES, all.find((own) => own.includes(bestOf(grid))));
  const lines = chosen.map((own, index) => ({
    results: spacedWith(own.sort((a, b) => position(a) - position(b)), Math.floor(MOST_MARKERS / chosen.length), bestOf(own)),
    text: otherValues(own[0].setting.swept, axis, sweptText),
    line: { colour: index < DASHES.length ? 'var(--muted)' : 'var(--faint)', width: 1.1, dash: DASHES[index % DASHES.length] },
  }));
  const shown = lines.flatMap((own) => own.results);
  const panel = (field, y) => {
    const points = (results) => results.map((result) => [position(result), result[field], result]);
    const style = ([, , result]) => ({ ...resultLook(result), size: shown.length > 60 ? 0.6 : 1 });
    const markers = dots(points(shown), style, ([, , result]) => resultTip(result, metric));
    return { x: axis, y, marks: [...lines.map((own) => line(points(own.results), own.line)), markers] };
  };
  const hasAcceptance = grid.some((result) => result.acceptance !== null);
  addPanels(parent, {
    name: `${grid[0].setting.name} by ${axis.label}`,
    caption: `Efficiency${hasAcceptance ? ' and acceptance' : ''} of ${grid[0].setting.name} by ${axis.label}.${onlyShown(shown.length, grid.length, 'settings')}`,
    panels: [panel('efficiency', efficiencyAxis(shown, metric)), hasAcceptance && panel('acceptance', ACCEPTANCE_AXIS)].filter(Boolean),
    legend: [...(lines.length > 1 ? lines : []), ...verdictKeys(shown)],
  });
}

function addHeatMap(parent, grid, axes, metric) {
  const best = bestOf(grid);
  const [x, y] = [...axes].sort((a, b) => b.values.length - a.values.length).map((axis) => {
    const values = spacedWith(axis.values, MOST_CELLS, best.setting.swept[axis.at].value);
    const categories = values.map(sweptText);
    return { label: axis.label, categories, index: (result) => values.indexOf(result.setting.swept[axis.at].value) };
  });
  const cells = groups(grid, (result) => [x.index(result), y.index(result)]).map(bestOf);
  const points = cells.map((result) => [x.index(result), y.index(result), result]).filter(([i, j]) => i >= 0 && j >= 0);
  const most = Math.max(...points.map(([, , result]) => result.efficiency));
  const shade = (share) => blend([[240, 245, 250], [140, 186, 220], [40, 110, 175], [12, 48, 104]], share);
  const drawCell = (toX, toY) => ([i, j, result]) => {
    const [left, top, share] = [toX(i - 0.5), toY(j + 0.5), result.efficiency / most];
    const [width, height, colour] = [round(toX(i + 0.5) - left), round(toY(j - 0.5) - top), share > 0.55 ? '#fff' : '#1b1f24'];
    const hasText = width > 46 && height > 16;
    const text = { anchor: 'middle', colour, weight: result.rank === 1 ? 700 : 400 };
    const sign = { colour, hollow: 'none', word: result.word, size: Math.min(0.7, height / 14) };
    return [
      svg('rect', { x: left, y: top, width, height, fill: shade(share), stroke: 'var(--paper)', 'stroke-width': hasText ? 1.5 : 0.3 }),
      hasText && label(toX(i), toY(j) + 4, amount(result.efficiency), text),
      result.word !== 'pass' && (hasText ? marker(left + width - 7, top + 7, sign) : marker(toX(i), toY(j), sign)),
    ];
  };
  const map = { points, areCells: true, tip: ([, , result]) => resultTip(result, metric), draw: (toX, toY) => points.flatMap(drawCell(toX, toY)) };
  const shades = [0, 0.25, 0.5, 0.75, 1].map((share) => ({ text: amount(share * most, 2), dot: { colour: shade(share), shape: 1, size: 1.6 } }));
  addPanels(parent, {
    name: `${best.setting.name} heat map`,
    caption: `Efficiency of ${best.setting.name} by ${x.label} and ${y.label}${axes.length > 2 ? ', each cell at the best of the other swept values' : ''}.` +
      onlyShown(points.length, grid.length, 'settings'),
    panels: [{ title: metric, x, y, marks: [map], plain: true }],
    height: Math.min(70 + 40 * y.categories.length, 420),
    legend: [...shades, ...verdictKeys(points.map(([, , result]) => result)).filter((key) => key.dot.word !== 'pass')],
  });
}

function addAcceptance(parent, measured, metric) {
  // Samplers that were not swept can be far more efficient, and would flatten the peak.
  const all = measured.filter((result) => result.acceptance !== null && result.setting.swept.length);
  if (all.length < 3) return;
  const shown = spacedWith(all.sort((a, b) => a.acceptance - b.acceptance), MOST_MARKERS, bestOf(all));
  const points = (results) => results.map((result) => [result.acceptance, result.efficiency, result]);
  const curves = groups(shown, (result) => result.setting.entry)
    .filter((own) => own.every(({ setting: { swept } }) => swept.length === 1 && typeof swept[0].value === 'number'));
  const optimum = (kinds, rate) => shown.some((result) => kinds.includes(result.setting.kind)) && upright(rate, GUIDE, String(rate));
  const optima = [optimum(['metropolis', 'adaptive_metropolis'], 0.234), optimum(['mala'], 0.574)];
  const style = ([, , result]) => ({ ...resultLook(result), size: shown.length > 60 ? 0.6 : 1.1 });
  const marks = [
    ...optima,
    ...curves.map((own) => line(points(own), { colour: 'var(--muted)', width: 1.1 })),
    dots(points(shown), style, ([, , result]) => resultTip(result, metric)),
  ];
  const settings = shown.length > 16 ? [] : inStudyOrder(shown).map(({ setting }) => ({ text: setting.label, dot: setting.look }));
  addPanels(parent, {
    name: 'efficiency by acceptance rate',
    caption: `Efficiency of the swept settings by acceptance rate.${onlyShown(shown.length, all.length, 'settings')}` +
      (optima.some(Boolean) ? ' The dashed line is the optimum that theory gives for many dimensions.' : ''),
    panels: [{ x: { ...ACCEPTANCE_AXIS, include: [] }, y: efficiencyAxis(shown, metric), marks }],
    height: 300,
    legendBeside: true,
    legend: [...settings, ...verdictKeys(shown)],
  });
}

/** Each setting's efficiency over the models that differ from `model` in one swept value. */
function addModelSweeps(parent, study, model) {
  const family = study.models.filter((other) => other.entry === model.entry);
  for (const axis of sweepAxes(family.map((other) => other.swept)).slice(0, 3)) {
    const models = family.filter((other) => otherValues(other.swept, axis) === otherValues(model.swept, axis));
    const results = models.flatMap((other) => other.results).filter((result) => result.efficiency);
    const all = groups(results, (result) => result.setting.index);
    const lines = all.slice(0, 2 * MOST_LINES).sort((a, b) => a[0].setting.index - b[0].setting.index);
    const marks = lines.flatMap((own) => {
      const points = own.map((result) => [axis.place(result.model.swept[axis.at].value), result.efficiency, result]);
      const tip = ([, , result]) => [...resultTip(result, study.metric), `On ${result.model.label}`];
      return [line(points.sort((a, b) => a[0] - b[0]), own[0].setting.look), dots(points, ([, , result]) => resultLook(result), tip)];
    });
    if (!lines.length) continue;
    addPanels(parent, {
      name: `efficiency by ${axis.label}`,
      caption: `Efficiency on the models that differ in ${axis.label}.${onlyShown(lines.length, all.length, 'settings')}`,
      panels: [{ x: axis, y: { label: study.metric, log: true }, marks }],
      height: 300,
      legendBeside: true,
      legend: [...lines.map(([{ setting }]) => ({ text: setting.label, line: setting.look, dot: setting.look })), ...verdictKeys(lines.flat())],
    });
  }
}
