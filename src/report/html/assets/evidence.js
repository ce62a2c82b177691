// The errors that a check of the posterior found.

/** Adds a figure of one check's `errors`, each [what it is of, size, z-score], with their 95% intervals. */
function addEvidence(parent, { trouble, errors }, colour) {
  const caption = 'The clearest errors of all replicates together, with 95% intervals. Right draws would scatter about 0.';
  addFigure(parent, { name: trouble, caption, half: true }, (width, targets) => {
    const rows = errors.map(([subject, size, z]) => ({ subject, size, z, margin: Math.abs((1.96 * size) / z) || 0 }));
    const longest = Math.min(0.5 * width, Math.max(...rows.map((row) => textWidth(row.subject))));
    const [top, step] = [24, 20];
    const bottom = top + step * rows.length + 4;
    const axis = { label: 'Error, in sds or as a share', include: [0] };
    const ends = extent(axis, rows.flatMap(({ size, margin }) => [size - margin, size + margin]));
    const x = scale(axis, ends, longest + 14, width - 20);
    const drawRow = ({ subject, size, z, margin }, index) => {
      const y = top + step * (index + 0.5);
      targets.push([x(size), y, () => [subject, `Error ${significant(size)}`, `z = ${significant(z)}`]]);
      return svg('g', {},
        label(0, y + 4, fit(subject, longest)),
        stroke(`M${x(size - margin)} ${y}H${x(size + margin)}`, { colour }),
        marker(x(size), y, { colour }),
      );
    };
    const nodes = [
      label(0, 13, fit(trouble[0].toUpperCase() + trouble.slice(1), width, 12, 600), { size: 12, weight: 600 }),
      stroke(`M${x(0)} ${top}V${bottom}`, GUIDE),
      ...rows.map(drawRow),
      drawXAxis(axis, ends, x, bottom),
    ];
    return { nodes, height: bottom + 40 };
  });
}
