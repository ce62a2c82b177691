// Joins the embedded data to the page, and draws it again when a choice or the width changes.

const data = JSON.parse(document.getElementById('data').textContent);

/** Empties the section with this `id`, lets `draw` fill it with figures of a `subject`, and hides it if there are none. */
function drawSection(id, subject, draw) {
  const section = document.getElementById(id);
  const figures = section.querySelector('.figures');
  // While it is empty it keeps its height, or the browser would scroll to what is left of the page.
  figures.style.minHeight = `${figures.offsetHeight}px`;
  [section.hidden, section.dataset.subject] = [false, subject];
  figures.replaceChildren();
  draw(figures);
  figures.style.minHeight = '';
  section.hidden = !figures.firstChild;
}

/** Puts a list of `options` in the header of a section, in place of any with the same `title`. */
function addChoice(id, title, options, chosen, choose) {
  const header = document.querySelector(`#${id} header`);
  const existing = header.querySelector(`[aria-label=${title}]`);
  const select = existing ?? header.appendChild(html('select', { 'aria-label': title }));
  select.replaceChildren(...options.map((text) => html('option', {}, text)));
  select.selectedIndex = chosen;
  select.hidden = options.length < 2;
  select.onchange = () => {
    const top = () => header.getBoundingClientRect().top;
    const before = top();
    choose(select.selectedIndex);
    scrollBy(0, top() - before);
  };
}

/** Links models, settings and results to each other, and gives each setting its look for the whole page. */
function link(study) {
  const settings = Object.entries(study.settings);
  settings.forEach(([index, setting], at) => Object.assign(setting, { index: Number(index), look: look(at, settings.length) }));
  study.models.forEach((model) => (model.results = []));
  for (const result of study.points) {
    Object.assign(result, { model: study.models[result.model], setting: study.settings[result.setting] });
    result.place = result.model.results.push(result);
  }
}

function addReplicate(parent, { setting, model, evidence = [] }, plots) {
  const badge = html('span', { class: 'badge', 'data-word': plots.verdict }, plots.verdict);
  const which = ` on ${model.label}, replicate ${plots.replicate} of ${plots.replicates}, with the worst variables first.`;
  const reasons = plots.reasons.map((reason) => html('p', { class: 'note' }, prose(reason)));
  parent.append(html('div', { class: 'trouble' }, badge, ' ', html('strong', {}, setting.label), which, reasons));
  evidence.forEach((own) => addEvidence(parent, own, setting.look.colour));
  addChains(parent, plots, model, setting.look.colour);
}

/** The end of an address that leads to a `model`, and there to a `setting` and a `replicate`. */
const addressOf = (wanted) => `#${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value !== undefined))}`;

/** Draws the sections of one model, as the address asks or else the first with plots. */
function drawChosen(study) {
  const wanted = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const choose = (changes) => {
    history.replaceState(null, '', addressOf({ ...wanted, model: model.label, replicate: undefined, ...changes }));
    drawChosen(study);
  };
  const hasPlots = ({ plots }) => plots;
  const model = study.models.find((own) => own.label === wanted.model) ?? study.models.find((own) => own.results.some(hasPlots)) ?? study.models[0];
  const plotted = model.results.filter(hasPlots);
  const result = plotted.find(({ setting }) => setting.label === wanted.setting) ?? plotted[0];
  const replicates = [...(result?.plots ?? [])].sort((a, b) => a.replicate - b.replicate);
  const plots = replicates.find(({ replicate }) => String(replicate) === wanted.replicate) ?? result?.plots[0];

  const curves = inStudyOrder(model.results.filter(({ curve }) => curve)).map(({ setting, curve }) => ({ ...setting, curve }));
  const ran = model.results.filter(({ word }) => ['pass', 'warn', 'fail'].includes(word)).length;
  const caption = `The worst variable at each length, as the median of replicates.${onlyShown(curves.length, ran, 'settings')}`;
  drawSection('sweeps', model.label, (parent) => addSweeps(parent, study, model));
  drawSection('convergence', model.label, (parent) => {
    addConvergence(parent, curves, caption);
    addBias(parent, curves);
  });
  const subject = plots ? `${result.setting.label} on ${model.label}, replicate ${plots.replicate}` : '';
  drawSection('chains', subject, (parent) => plots && addReplicate(parent, result, plots));
  // The lists of models must stay within reach, even if this model has nothing to draw.
  if (study.models.length > 1) document.getElementById('chains').hidden = false;

  const labels = study.models.map((own) => own.label);
  for (const id of ['sweeps', 'convergence', 'chains']) {
    addChoice(id, 'Model', labels, study.models.indexOf(model), (at) => choose({ model: labels[at] }));
  }
  const settings = plotted.map(({ setting, word }) => `${word}: ${setting.label}`);
  addChoice('chains', 'Setting', settings, plotted.indexOf(result), (at) => choose({ setting: plotted[at].setting.label }));
  const numbered = replicates.map(({ replicate, verdict }) => `${verdict}: replicate ${replicate}`);
  addChoice('chains', 'Replicate', numbered, replicates.indexOf(plots), (at) =>
    choose({ setting: result.setting.label, replicate: replicates[at].replicate }));
}

/** Prepares a study's page, and returns the function that draws it. */
function studyPage(study) {
  link(study);
  const showChains = () => location.hash.includes('setting=') && document.getElementById('chains').scrollIntoView();
  addEventListener('hashchange', () => {
    drawChosen(study);
    showChains();
  });
  // After a reload, the browser goes back to where the reader was.
  addEventListener('load', () => performance.getEntriesByType('navigation')[0]?.type === 'navigate' && showChains());

  const results = new Map(study.points.map((own) => [`${study.models.indexOf(own.model)} ${own.setting.index}`, own]));
  for (const row of document.getElementById('settings-table').tBodies[0].rows) {
    const [own, cell] = [results.get(`${row.dataset.model} ${row.dataset.setting}`), row.querySelector('.setting')];
    if (own?.plots) {
      const href = addressOf({ model: own.model.label, setting: own.setting.label });
      cell.replaceChildren(html('a', { href, title: 'Show its chains' }, cell.textContent));
      // The address may be this one already.
      cell.firstChild.onclick = showChains;
    }
    if (own) cell.prepend(svg('svg', { width: 10, height: 10, 'aria-hidden': true }, marker(5, 5, own.setting.look)));
  }
  const drawRankings = (within) => {
    // What is folded away has no width, and is drawn when it is opened.
    for (const parent of [...within.querySelectorAll('.ranking')].filter((own) => !own.closest('details:not([open])'))) {
      parent.replaceChildren();
      addRanking(parent, study.models[parent.dataset.model], study.metric);
      parent.hidden = !parent.firstChild;
    }
  };
  document.querySelectorAll('#models details:has(.ranking)').forEach((fold) => (fold.ontoggle = () => drawRankings(fold)));
  return () => {
    const overall = document.getElementById('overall-chart');
    overall?.replaceChildren();
    if (overall) addOverall(overall, study);
    drawRankings(document);
    drawChosen(study);
  };
}

function diagnosisPage({ curves, digest, variables, chains, draws }) {
  const lines = curves.map((own, at) => ({ ...own, look: look(at, curves.length) }));
  return () => {
    const caption = `Each variable from the first draws on.${onlyShown(curves.length, variables, 'variables, the worst,')}`;
    drawSection('convergence', '', (parent) => addConvergence(parent, lines, caption));
    drawSection('chains', '', (parent) => addChains(parent, { ...digest, chains, draws }, { variables }, 'var(--series0)'));
  };
}

const main = document.querySelector('main');
const drawPage = data.points ? studyPage(data) : diagnosisPage(data);
document.querySelectorAll('table').forEach(enhanceTable);
document.body.append(tooltip);
document.documentElement.classList.add('drawn');
drawPage();

let drawnWidth = main.clientWidth;
function redraw() {
  if (main.clientWidth === drawnWidth) return;
  drawnWidth = main.clientWidth;
  drawPage();
}
addEventListener('resize', redraw);
addEventListener('scroll', hideTip);
// Paper has a width of its own, whatever the window's.
addEventListener('beforeprint', () => {
  main.style.width = '720px';
  redraw();
});
addEventListener('afterprint', () => {
  main.style.width = '';
  redraw();
});
