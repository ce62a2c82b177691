// Joins the embedded data to the page, and draws it again when a choice or the width changes.

const data = JSON.parse(document.getElementById('data').textContent);

/** Empties the section with this `id`, lets `draw` fill it, and hides it if there is nothing to see. */
function drawSection(id, draw) {
  const section = document.getElementById(id);
  const figures = section.querySelector('.figures');
  section.hidden = false;
  figures.replaceChildren();
  draw(figures);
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
  select.onchange = () => choose(select.selectedIndex);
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

function addReplicate(parent, { plots, setting, model }) {
  const badge = html('span', { class: 'badge', 'data-word': plots.verdict }, plots.verdict);
  const which = ` on ${model.label}, replicate ${plots.replicate} of ${plots.replicates}, with the worst variables first.`;
  const reasons = plots.reasons.map((reason) => html('p', { class: 'note' }, prose(reason)));
  parent.append(html('div', { class: 'trouble' }, badge, ' ', html('strong', {}, setting.label), which, reasons));
  addChains(parent, plots, model, setting.look.colour);
}

/** Prepares a study's page, and returns the function that draws it. */
function studyPage(study) {
  link(study);
  let [model, result] = [study.models.find((own) => own.results.some(({ plots }) => plots)) ?? study.models[0]];
  const drawChains = (wanted) => {
    const plotted = model.results.filter(({ plots }) => plots);
    result = plotted.find(({ setting }) => setting === wanted) ?? plotted[0];
    const options = plotted.map(({ setting, word }) => `${word}: ${setting.label}`);
    addChoice('chains', 'Setting', options, plotted.indexOf(result), (at) => drawChains(plotted[at].setting));
    drawSection('chains', (parent) => result && addReplicate(parent, result));
  };
  const drawModel = (chosen, setting = result?.setting) => {
    model = chosen;
    const curved = inStudyOrder(model.results.filter(({ curve }) => curve));
    const curves = curved.map(({ setting, curve }) => ({ ...setting, curve }));
    const ran = model.results.filter(({ word }) => ['pass', 'warn', 'fail'].includes(word)).length;
    const caption = `The worst variable at each length, as the median of replicates.${onlyShown(curves.length, ran, 'settings')}`;
    drawSection('sweeps', (parent) => addSweeps(parent, study, model));
    drawSection('convergence', (parent) => addConvergence(parent, curves, caption));
    for (const id of ['sweeps', 'convergence', 'chains']) {
      addChoice(id, 'Model', study.models.map((own) => own.label), study.models.indexOf(model), (at) => drawModel(study.models[at]));
    }
    drawChains(setting);
    // The lists of models must stay within reach, even if this model has nothing to draw.
    if (study.models.length > 1) document.getElementById('chains').hidden = false;
  };

  const results = new Map(study.points.map((own) => [`${study.models.indexOf(own.model)} ${own.setting.index}`, own]));
  for (const row of document.getElementById('settings-table').tBodies[0].rows) {
    const [own, cell] = [results.get(`${row.dataset.model} ${row.dataset.setting}`), row.querySelector('.setting')];
    if (own?.plots) {
      cell.replaceChildren(html('a', { href: '#chains', title: 'Show its chains' }, cell.textContent));
      cell.firstChild.onclick = () => drawModel(own.model, own.setting);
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
    drawModel(model);
  };
}

function diagnosisPage({ curves, digest, variables, chains, draws }) {
  const lines = curves.map((own, at) => ({ ...own, look: look(at, curves.length) }));
  return () => {
    const caption = `Each variable from the first draws on.${onlyShown(curves.length, variables, 'variables, the worst,')}`;
    drawSection('convergence', (parent) => addConvergence(parent, lines, caption));
    drawSection('chains', (parent) => addChains(parent, { ...digest, chains, draws }, { variables }, 'var(--series0)'));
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
