// The plots of one set of chains, from its digest.

const FIRST_VARIABLES = 4;
const REFERENCES = {
  exact: { text: 'exact posterior', line: { colour: 'var(--ink)', width: 1.3 } },
  centre: { text: 'exact median', line: { colour: 'var(--ink)', width: 1, dash: '8 3 1.5 3' } },
  median: { text: 'posterior median', line: { colour: 'var(--ink)', width: 1.2, dash: '1.5 2.5' } },
  fitted: { text: 'least squares', line: { colour: 'var(--fail)', width: 1.3, dash: '5 3' } },
};

/** Whether the reader has asked for more variables, which then stay when the page is drawn again. */
let showsAllVariables = false;

/** Adds the plots of a `run` of { variables, pair, chains, draws } on a `model`. */
function addChains(parent, run, model, colour) {
  if (run.pair) addPair(parent, run.pair);
  if (model.scatter) addFit(parent, model, run.variables, colour);
  const [first, later] = [run.variables.slice(0, FIRST_VARIABLES), run.variables.slice(FIRST_VARIABLES)];
  const add = (sketches, into) => sketches.forEach((sketch) => addVariable(into, sketch, run, model, colour));
  add(first, parent);
  if (later.length) {
    const more = html('button', { type: 'button' }, `Show the next ${later.length > 1 ? `${later.length} variables` : 'variable'}`);
    const place = parent.appendChild(html('div', {}, html('p', { class: 'note' }, more)));
    more.onclick = () => {
      showsAllVariables = true;
      place.replaceChildren();
      add(later, place);
    };
    if (showsAllVariables) more.onclick();
  }
  const { chains, sampled } = run.variables[0];
  const notes = [
    run.variables.length < model.variables && `Only the worst ${run.variables.length} of ${grouped(model.variables)} variables have plots.`,
    chains.length < run.chains && `Lines show ${chains.length} of ${grouped(run.chains)} chains: the first, and those of extreme mean or range.`,
    sampled < run.chains * run.draws && `Histograms and quantiles are of ${grouped(sampled)} evenly spaced finite draws.`,
    'A long trace shows both extremes of each stretch. Histograms leave out the far tails.',
  ];
  parent.append(html('p', { class: 'note left-out' }, notes.filter(Boolean).join(' ')));
}

function addVariable(parent, sketch, run, model, colour) {
  const { name, exact, median, traces } = sketch;
  const fitted = Object.hasOwn(model.least_squares ?? {}, name) ? model.least_squares[name] : undefined;
  // Enough digits to tell the draws apart, however far from zero they are.
  const digits = 4 + Math.min(12, Math.max(0, Math.floor(Math.log10(Math.abs(traces.high) / (traces.high - traces.low))) || 0));
  const write = (value) => significant(value, digits);
  const chainLook = (at) => ({ colour: `var(--chain${at})`, width: 1.2 });
  /** A line for each chain of `lines`, with `place(index, count)` for x and `say(x, y)` for the tip. */
  const perChain = (lines, place, say, style) => decode(lines).map((values, at) => line(
    values.map((value, index) => [place(index, values.length), value]),
    { ...chainLook(at), ...style },
    ([x, y]) => [`Chain ${sketch.chains[at]}`, ...say(x, y)],
  ));
  const estimates = (rule) => [rule(median, REFERENCES.median.line), fitted !== undefined && rule(fitted, REFERENCES.fitted.line)];
  const bins = decode(sketch.ranks)[0].length;
  const panels = [
    {
      title: 'Trace',
      x: { label: 'Draw', whole: true, include: [0], within: [0, Math.max(run.draws, 2)] },
      y: { label: name },
      marks: [
        ...perChain(traces, (index, count) => ((index + 1) * run.draws) / count,
          (x, y) => [`Near draw ${grouped(Math.round(x))}`, write(y)], run.draws > 100 && { width: 0.6, opacity: run.chains > 1 ? 0.75 : 1 }),
        ...estimates(level),
      ],
    },
    histogramPanel(sketch, estimates(upright), colour, write),
    run.chains > 1 && {
      title: 'Ranks',
      x: { label: 'Rank among all chains', within: [0, 1], format: (share) => `${Math.round(100 * share)}%` },
      y: { label: 'Share of a chain', include: [0, 2 / bins], within: [0, 1.04] },
      marks: [level(1 / bins, GUIDE), ...perChain(sketch.ranks, (index) => (index + 0.5) / bins,
        (x, y) => [`${significant(100 * y, 2)}% of its draws`, `An even share is ${100 / bins}%`])],
    },
    {
      title: 'Autocorrelation',
      x: { label: 'Lag', whole: true, within: [0, Infinity] },
      y: { label: 'Correlation', include: [0, 1] },
      marks: [level(0, GUIDE), ...perChain(sketch.autocorrelation, (index) => index * sketch.lag_step,
        (x, y) => [`Lag ${grouped(x)}: ${y.toFixed(2)}`])],
    },
    exact && quantilePanel(sketch, colour, write),
    sketch.start && {
      title: 'From the start',
      x: { label: 'Iteration', whole: true },
      y: { label: name },
      marks: [...perChain(sketch.start, (index) => index, (x, y) => [`Iteration ${x}`, write(y)]), exact && level(exact.median, REFERENCES.centre.line)],
    },
  ].filter(Boolean);
  const rhat = typeof sketch.rhat === 'number' ? sketch.rhat.toFixed(3) : (sketch.rhat ?? '–');
  const figures = `median ${write(median)} · R-hat ${rhat} · bulk ESS ${amount(sketch.ess_bulk)} · tail ESS ${amount(sketch.ess_tail)}`;
  parent.append(html('h3', {}, printable(name), ' ', html('small', {}, figures)));
  addPanels(parent, {
    name,
    panels,
    across: panels.length === 4 ? 4 : 3,
    narrowest: 220,
    height: 200,
    legend: [
      ...sketch.chains.map((chain, at) => ({ text: `chain ${chain}`, line: { ...chainLook(at), width: 2.5 } })),
      REFERENCES.median,
      fitted !== undefined && REFERENCES.fitted,
      exact && REFERENCES.exact,
      exact && sketch.start && REFERENCES.centre,
    ],
  });
}

function histogramPanel({ name, histogram, exact }, estimates, colour, write) {
  const [[low, high], [shares]] = [histogram.range, decode(histogram.shares)];
  const width = (high - low) / shares.length || Math.abs(low) / 100 || 1;
  const first = high > low ? low : low - width / 2;
  const points = shares.map((share, bin) => [first + (bin + 0.5) * width, share / width, share]);
  const tip = ([x, , share]) => [high > low ? `${write(x - width / 2)} to ${write(x + width / 2)}` : write(low), `${significant(100 * share, 2)}% of draws`];
  const density = exact && line(zip(decode(exact.points)[0], decode(exact.density)[0]), REFERENCES.exact.line,
    ([x, y]) => ['Exact density', `${significant(y)} at ${write(x)}`]);
  return {
    title: 'Distribution',
    x: { label: name, include: high > low ? [low, high] : [low - 4 * width, low + 4 * width] },
    y: { label: 'Density', include: [0], within: [0, Infinity] },
    marks: [bars(points, width, colour, tip), density, ...estimates],
  };
}

function quantilePanel({ quantiles, exact }, colour, write) {
  const points = zip(decode(exact.quantiles)[0], decode(quantiles)[0]);
  const identity = line([exact.quantiles.low, exact.quantiles.high].map((end) => [end, end]), { ...REFERENCES.exact.line, width: 1 });
  const tip = ([x, y]) => ['Quantile', `Exact: ${write(x)}`, `Draws: ${write(y)}`];
  return {
    title: 'Q-Q',
    x: { label: 'Exact quantile' },
    y: { label: 'Quantile of draws' },
    marks: [identity, dots(points, () => ({ colour, size: 0.55 }), tip)],
  };
}

const zip = (xs, ys) => xs.map((x, index) => [x, ys[index]]);

function addPair(parent, { x, y, divergences }) {
  const [xs, ys] = [x, y].map((axis) => decode(axis.values).map((list) => (axis.log ? list.map(Math.exp) : list)));
  const [draws, divergent] = [zip(xs[0], ys[0]), zip(xs[1], ys[1])];
  const tip = (title) => (point) => [title, `${x.name}: ${significant(point[0], 4)}`, `${y.name}: ${significant(point[1], 4)}`];
  const diverged = { colour: 'var(--fail)', word: 'fail', size: 0.8 };
  const marked = divergent.length < divergences ? `, of which ${divergent.length} are marked` : '';
  addPanels(parent, {
    name: `${y.name} by ${x.name}`,
    caption: divergences ? `Divergent trajectories: ${grouped(divergences)}${marked}.` : 'No trajectory diverged.',
    panels: [{ x: { label: x.name, log: x.log }, y: { label: y.name, log: y.log }, marks: [cloud(draws, tip('Draw')), dots(divergent, () => diverged, tip('Divergence'))] }],
    height: 300,
    half: true,
    legend: [{ text: `${draws.length} evenly spaced draws`, dot: { colour: 'var(--muted)', size: 0.5 } }, divergences && { text: 'divergence', dot: diverged }],
  });
}

/** The data of a straight-line fit, with the lines of least squares and of the posterior medians. */
function addFit(parent, { scatter, least_squares: fitted }, sketches, colour) {
  const medians = new Map(sketches.map(({ name, median }) => [name, median]));
  const xs = scatter.points.map(([x]) => x);
  const fits = [
    { text: 'posterior median', line: { colour, width: 2.5 }, values: medians },
    { ...REFERENCES.fitted, values: new Map(Object.entries(fitted)) },
  ].map((own) => ({ ...own, slope: own.values.get(scatter.x), intercept: scatter.intercept ? own.values.get(scatter.intercept) : 0 }))
    .filter(({ slope, intercept }) => Number.isFinite(slope) && Number.isFinite(intercept));
  const drawFit = ({ text, line: style, slope, intercept }) => line(
    [Math.min(...xs), Math.max(...xs)].map((x) => [x, intercept + slope * x]),
    style,
    () => [text, `Intercept ${significant(intercept, 4)}`, `Slope ${significant(slope, 4)}`],
  );
  const data = cloud(scatter.points, ([x, y]) => ['Data', `${scatter.x}: ${significant(x, 4)}`, `${scatter.y}: ${significant(y, 4)}`]);
  addPanels(parent, {
    name: `${scatter.y} by ${scatter.x}`,
    caption: `The data and the fitted line.${onlyShown(xs.length, scatter.rows, 'points')}`,
    panels: [{ x: { label: scatter.x }, y: { label: scatter.y }, marks: [data, ...fits.map(drawFit)] }],
    height: 300,
    half: true,
    legend: fits,
  });
}
