// One pair of axes with its marks.

/** Draws { title, x, y, marks, plain } in a box, and adds what can be hovered over to `targets`. */
function drawPanel(panel, box, targets) {
  const marks = panel.marks.filter(Boolean);
  const points = marks.flatMap((mark) => mark.points);
  const [xEnds, yEnds] = [panel.x, panel.y].map((axis, index) => extent(axis, points.map((point) => point[index])));
  const [top, bottom] = [box.top + (panel.title ? 24 : 8), box.top + box.height - 42];
  const yTicks = ticks(panel.y, yEnds, Math.round((bottom - top) / 34));
  yTicks.forEach((tick) => (tick.text = fit(tick.text, 110)));
  const left = box.left + 26 + Math.max(22, ...yTicks.map((tick) => textWidth(tick.text)));
  const right = box.left + box.width - 16;
  const [x, y] = [scale(panel.x, xEnds, left, right), scale(panel.y, yEnds, bottom, top)];
  for (const mark of marks.filter((mark) => mark.tip)) {
    // Where points fill the panel as cells, each is found from its corners.
    const reach = mark.areCells ? Math.hypot(x(0) - x(-0.5), y(0) - y(-0.5)) : 0;
    targets.push(...placed(mark.points, x, y).map(([left, top, point]) => [left, top, () => mark.tip(point), reach]));
  }
  const middle = (top + bottom) / 2;
  const turned = { anchor: 'middle', transform: `rotate(-90 ${round(box.left + 11)} ${round(middle)})` };
  return svg('g', { class: 'panel' },
    panel.title && label(left, box.top + 13, fit(panel.title, right - left, 12, 600), { size: 12, weight: 600 }),
    !panel.plain && stroke(yTicks.map((tick) => `M${x.from} ${y(tick.value)}H${x.to}`).join(''), { colour: 'var(--grid)', width: 1 }),
    yTicks.map((tick) => label(left - 6, y(tick.value) + 3.5, tick.text, { anchor: 'end', colour: 'var(--muted)' })),
    label(box.left + 11, middle, fit(panel.y.label, box.height - 30), turned),
    drawXAxis(panel.x, xEnds, x, bottom),
    marks.flatMap((mark) => mark.draw(x, y)),
  );
}

/** The horizontal axis, with as many ticks as have room for their labels. */
function drawXAxis(axis, ends, x, top) {
  const width = x.to - x.from;
  const tries = [55, 75, 110, 180].map((each) => ticks(axis, ends, Math.round(width / each)));
  const isRoomy = (own) => own.slice(1).every((tick, at) =>
    x(tick.value) - x(own[at].value) > (textWidth(tick.text) + textWidth(own[at].text)) / 2 + 8);
  const shown = (axis.categories ? tries[0] : tries.find(isRoomy)) ?? tries.at(-1);
  const text = (tick) => (axis.categories ? fit(tick.text, width / shown.length - 4) : tick.text);
  const d = `M${round(x.from)} ${top}H${round(x.to)}${shown.map((tick) => `M${x(tick.value)} ${top}v4`).join('')}`;
  return svg('g', {},
    stroke(d, { colour: 'var(--muted)', width: 1 }),
    shown.map((tick) => label(x(tick.value), top + 16, text(tick), { anchor: 'middle', colour: 'var(--muted)' })),
    label((x.from + x.to) / 2, top + 32, fit(axis.label, width + 30), { anchor: 'middle' }),
  );
}
