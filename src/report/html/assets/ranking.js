// A model's ranking: each setting's efficiency as a ratio, with its interval.

const MOST_RANKED = 14;

/** A result's marker: its setting's colour and shape, and its verdict. */
const resultLook = (result) => ({ ...result.setting.look, word: result.word });

function resultTip(result, metric) {
  const [low, high] = result.interval ?? [];
  const interval = low < high ? ` (${significant(low)} to ${significant(high)})` : '';
  return [
    result.setting.label,
    result.rank ? `Rank ${result.rank}, ${result.word}` : `Not ranked, ${result.word}`,
    result.efficiency && `${amount(result.efficiency)} ${metric}`,
    result.ratio && `Ratio ${significant(result.ratio)}${interval}`,
    result.acceptance !== null && `Acceptance ${significant(result.acceptance)}`,
  ];
}

/** Legend keys for the verdicts of `results`, unless all pass. */
function verdictKeys(results) {
  const words = new Set(results.map(({ word }) => (['pass', 'warn'].includes(word) ? word : 'fail')));
  const keys = [['pass', 'passes'], ['warn', 'has a warning'], ['fail', 'is out']].filter(([word]) => words.has(word));
  return words.size === 1 && words.has('pass') ? [] : keys.map(([word, text]) => ({ text, dot: { colour: 'var(--muted)', word } }));
}

/** Where the `names` of a chart's rows go: beside them if they fit in `most` pixels, or else above them in the `whole` width. */
function placeNames(names, most, whole) {
  const longest = Math.max(...names.map((name) => textWidth(name, 12, 600)));
  return longest <= most ? { room: longest, beside: longest, above: 0 } : { room: whole, beside: 0, above: 14 };
}

function addRanking(parent, model, metric) {
  const rows = model.results.slice(0, MOST_RANKED);
  if (!rows.some((row) => row.ratio)) return;
  const hasIntervals = rows.some((row) => row.interval);
  const caption = (hasIntervals ? 'Bars are 95% intervals over replicates.' : 'One replicate gives no intervals.') +
    (model.settings > rows.length ? ` The first ${rows.length} of ${grouped(model.settings)} settings.` : '');
  const legend = verdictKeys(rows.filter((row) => row.ratio));
  addFigure(parent, { name: `ranking ${model.label}`, caption, legend }, (width, targets) => {
    const name = (row) => row.setting.label + (row.control ? ' (control)' : '');
    const names = placeNames(rows.map(name), 0.42 * width, width - 24);
    const [top, step] = [22, (rows.length > 8 ? 22 : 28) + names.above];
    const bottom = top + step * rows.length + 4;
    const axis = { label: `Ratio to ${model.ratio_to}`, log: true, include: [0.7, 1.2], format: (value) => `${amount(value)}×` };
    // Two replicates can give an interval so wide that it would squeeze all else together.
    const ends = extent(axis, rows.filter((row) => row.ratio).flatMap(({ ratio, interval }) =>
      [ratio, ...(interval ?? []).map((end) => Math.min(Math.max(end, ratio / 10), ratio * 10))]));
    const x = scale(axis, ends, names.beside + 36, width - 58);
    const drawRow = (row, index) => {
      const y = top + step * (index + 0.5) + names.above / 2;
      const weight = row.rank === 1 ? 600 : 400;
      const text = { size: 12, weight, colour: row.rank ? 'var(--ink)' : 'var(--muted)' };
      const tip = () => resultTip(row, metric);
      targets.push([row.ratio ? x(row.ratio) : x.from, y, tip]);
      const [low, high] = (row.interval ?? []).map(x);
      // An end that is off the axis has no cap.
      const caps = [low, high].filter((end) => end > round(x.from) && end < round(x.to)).map((end) => `M${end} ${y - 4}v8`);
      return svg('g', {},
        row.rank && label(14, y + 4 - names.above, String(row.rank), { anchor: 'end', colour: 'var(--muted)' }),
        label(22, y + 4 - names.above, fit(name(row), names.room, 12, weight), text),
        row.ratio && stroke(`M${round(x.from)} ${y}H${round(x.to)}`, { colour: 'var(--grid)', width: 1 }),
        low < high && stroke(`M${low} ${y}H${high}${caps.join('')}`, row.setting.look),
        row.ratio && marker(x(row.ratio), y, { ...resultLook(row), size: 1.15 }),
        label(width - 1, y + 4, row.ratio ? amount(row.efficiency) : row.word, { ...text, anchor: 'end' }),
      );
    };
    const nodes = [
      label(width - 1, 12, metric, { anchor: 'end', colour: 'var(--muted)' }),
      stroke(`M${x(1)} ${top}V${bottom}`, GUIDE),
      ...rows.map(drawRow),
      drawXAxis(axis, ends, x, bottom),
    ];
    return { nodes, height: bottom + 40 };
  });
}

/** The settings over all models: a faint dot for each model, and the geometric mean with its interval. */
function addOverall(parent, study) {
  const rows = study.overall.slice(0, MOST_RANKED);
  if (!rows.some((row) => row.ratios.length)) return;
  const caption = 'Each faint dot is a model on which the setting is ranked. Bars are 95% intervals of the geometric mean.' +
    (study.overall.length > rows.length ? ` The first ${rows.length} settings.` : '');
  addFigure(parent, { name: 'all models', caption }, (width, targets) => {
    const names = placeNames(rows.map((row) => row.label), 0.36 * width, width);
    const [top, step] = [22, (rows.length > 8 ? 24 : 32) + names.above];
    const bottom = top + step * rows.length + 4;
    const axis = { label: `${study.metric} relative to each model's first`, log: true, include: [0.7, 1.2], format: (value) => `${amount(value)}×` };
    const ends = extent(axis, rows.flatMap((row) => row.ratios.map(([, ratio]) => ratio)));
    const x = scale(axis, ends, names.beside + 16, width - 64);
    const drawRow = (row, index) => {
      const y = top + step * (index + 0.5) + names.above / 2;
      const own = study.settings[row.setting]?.look ?? { colour: 'var(--muted)' };
      const spots = row.ratios.map(([model, ratio]) => {
        const [cx, cy] = [x(ratio), y + ((model % 5) - 2) * 3];
        targets.push([cx, cy, () => [row.label, study.models[model].label, `Ratio ${significant(ratio)}`]]);
        return svg('circle', { cx, cy, r: 2.2 });
      });
      if (row.mean) targets.push([x(row.mean), y, () => [row.label, `Geometric mean ${significant(row.mean)}`]]);
      const [low, high] = (row.interval ?? []).map(x);
      return svg('g', {},
        label(0, y + 4 - names.above, fit(row.label, names.room, 12), { size: 12, colour: 'var(--ink)' }),
        stroke(`M${round(x.from)} ${y}H${round(x.to)}`, { colour: 'var(--grid)', width: 1 }),
        svg('g', { fill: own.colour, 'fill-opacity': 0.35 }, spots),
        low < high && stroke(`M${low} ${y}H${high}M${low} ${y - 5}v10M${high} ${y - 5}v10`, own),
        row.mean && marker(x(row.mean), y, { ...own, size: 1.4 }),
        label(width - 1, y + 4, `${row.ratios.length} of ${study.models.length}`, { anchor: 'end', size: 12, colour: 'var(--ink)' }),
      );
    };
    const nodes = [
      label(width - 1, 12, 'Ranked on', { anchor: 'end', colour: 'var(--muted)' }),
      stroke(`M${x(1)} ${top}V${bottom}`, GUIDE),
      ...rows.map(drawRow),
      drawXAxis(axis, ends, x, bottom),
    ];
    return { nodes, height: bottom + 40 };
  });
}
