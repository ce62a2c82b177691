// R-hat, ESS and error as runs grow longer.

/** Overlays `curves` of { label, look, curve }, whose points are [draws, seconds, R-hat, ESS, error, …]. */
function addConvergence(parent, curves, caption) {
  const has = (field) => curves.some(({ curve }) => curve.some((point) => point[field] > 0));
  const lengths = [
    { field: 0, label: 'Draws per chain', log: true, whole: true, write: (draws) => `${grouped(draws)} draws per chain` },
    { field: 1, label: 'CPU time, with warm-up', log: true, format: duration, write: duration },
  ].filter(({ field }) => has(field));
  // What matters of R-hat is how far it is above 1, so that is what the logarithmic axis spaces evenly.
  const rhat = { label: 'R-hat', log: true, format: (excess) => significant(1 + excess, 6) };
  const measures = [
    { ...rhat, field: 2, place: (value) => Math.max(value - 1, 1e-4), wanted: level(0.01, GUIDE), write: (value) => value.toFixed(4) },
    { field: 3, label: 'ESS, bulk or tail', log: true, place: Number, wanted: level(400, GUIDE), write: amount },
    { field: 4, label: 'Error, in posterior sds', log: true, place: Number, write: significant },
  ].filter(({ field }) => has(field));
  const panel = (x, y) => {
    const marks = curves.flatMap(({ label, look, curve }) => {
      const points = curve.map((point) => [point[x.field], point[y.field] === null ? NaN : y.place(point[y.field]), point]);
      const tip = ([, , point]) => [label, x.write(point[x.field]), `${y.label}: ${y.write(point[y.field])}`];
      return [line(points, { ...look, width: 1.3 }, tip), dots(points.slice(-1), () => ({ ...look, size: 0.9 }))];
    });
    return { x, y, marks: [y.wanted, ...marks] };
  };
  if (!measures.length || curves.every(({ curve }) => curve.length < 2)) return;
  addPanels(parent, {
    name: 'convergence',
    caption: caption + (has(4) ? ' The error is the largest of a first or second moment, or of a quantile where tails are heavy.' : ''),
    panels: lengths.flatMap((x) => measures.map((y) => panel(x, y))),
    across: measures.length,
    narrowest: 220,
    height: 230,
    legend: [...curves.map(({ label, look }) => ({ text: label, line: look, dot: look })), { text: 'R-hat 1.01 and ESS 400', line: GUIDE }],
  });
}

/** The squared bias along `curves`, whose points end in [gradients, of first moments, of second moments]. */
function addBias(parent, all) {
  const curves = all.filter(({ curve }) => curve.length > 1 && curve.every((point) => point[5] > 0 && point[7] !== null));
  const panel = (title, field) => {
    const marks = curves.flatMap(({ label, look, curve }) => {
      const points = curve.map((point) => [point[5], point[field]]);
      const tip = ([gradients, bias]) => [label, `${amount(gradients)} gradients`, `Squared bias ${significant(bias)}`];
      return [line(points, { ...look, width: 1.3 }, tip), dots(points.slice(-1), () => ({ ...look, size: 0.9 }))];
    });
    const [x, y] = [{ label: 'Gradients, with warm-up', log: true }, { label: 'Largest squared bias', log: true }];
    return { title, x, y, marks: [level(0.01, GUIDE), ...marks] };
  };
  if (!curves.length) return;
  addPanels(parent, {
    name: 'squared bias by gradients',
    caption: 'The worst variable, over all chains of a run, as the median of replicates. 100 independent draws give 0.01 on average.',
    panels: [panel('First moments', 6), panel('Second moments', 7)],
    legend: [...curves.map(({ label, look }) => ({ text: label, line: look, dot: look })), { text: 'low bias', line: GUIDE }],
  });
}
