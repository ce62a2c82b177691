//! From a run's chains to its measurements: variable by variable, and then as a whole.

use crate::diagnostics::Summary;
use crate::digest::{Digest, ExactDensity, Source, worst_first};
use crate::draws::{Columns, Draws};
use crate::formats::Trace;
use crate::measure::burn_in::{self, LastMiss};
use crate::measure::joint::Joint;
use crate::measure::movement::Disagreement;
use crate::measure::{
    CurvePoint, Dependence, Details, Measures, Obstacle, Points, Spacing, Variable, curve, movement, score,
};
use crate::model::Control;
use crate::plan::{Plan, Run, Scoring};
use crate::sampler::{ChainStats, Sampled};
use crate::verdict::thresholds::ESS_FAILING;
use crate::verdict::{Conditions, Measured, judge_run};

/// About as many variables as a report can plot in all, and the most that it plots of one run.
const SKETCHES_PER_STUDY: usize = 800;
const SKETCHES_PER_RUN: usize = 12;

/// All the chains of one run.
pub struct Chains {
    pub run: Run,
    pub draws: Draws,
    pub warmup: Vec<Columns>,
    pub checkpoints: Vec<Columns>,
    pub sparse: Vec<Columns>,
    pub traces: Vec<Trace>,
    pub stats: Vec<ChainStats>,
}

/// What is measured of one variable.
pub struct Analysed {
    variable: Variable,
    curve: Vec<CurvePoint>,
    last_miss: Option<LastMiss>,
    dependence: Option<Dependence>,
}

impl Chains {
    pub fn new(plan: &Plan, run: Run, chains: impl Iterator<Item = Sampled>) -> Self {
        let parts = |Sampled { draws, warmup, checkpoints, sparse, trace, stats }| {
            (draws, warmup, checkpoints, sparse, trace.unwrap_or_default(), stats)
        };
        let (draws, warmup, checkpoints, sparse, traces, stats) = chains.map(parts).collect();
        Self {
            run,
            draws: Draws::new(plan.judged[run.model].names.clone(), draws),
            warmup,
            checkpoints,
            sparse,
            traces,
            stats,
        }
    }

    fn shows_burn_in(&self) -> bool {
        self.checkpoints.len() >= burn_in::FEWEST_CHAINS && self.checkpoints.iter().all(|chain| chain.rows() > 1)
    }

    pub fn analyse(&self, plan: &Plan, index: usize) -> Analysed {
        let (chains, conditions) = (self.draws.variable(index), plan.conditions(self.run));
        let dependence =
            |variable: &Variable| conditions.is_ensemble.then(|| Dependence::new(&chains, &variable.summary))?;
        if self.run.is_pilot() {
            let variable = Variable::new(&chains, None, None);
            return Analysed { dependence: dependence(&variable), variable, curve: Vec::new(), last_miss: None };
        }
        let truth = conditions.known.truth(index);
        let variable = Variable::new(&chains, conditions.superchains, truth);
        let last_miss =
            self.shows_burn_in().then(|| burn_in::last_miss(&self.checkpoints, index, truth, &variable.summary));
        let curve = if plan.skips_curves { Vec::new() } else { curve::halvings(&chains, &variable.summary, truth) };
        Analysed { curve, last_miss: last_miss.flatten(), dependence: dependence(&variable), variable }
    }

    /// Puts the `variables` together, and adds what is measured of them jointly.
    pub fn measure(&self, plan: &Plan, mut variables: Vec<Analysed>, wall_seconds: f64, control: &Control) -> Measured {
        let (conditions, names) = (plan.conditions(self.run), self.draws.names());
        allow_for_dependence(&mut variables);
        let (variables, curves, misses): (Vec<_>, Vec<_>, Vec<_>) = variables
            .into_iter()
            .map(|Analysed { variable, curve, last_miss, .. }| (variable, curve, last_miss))
            .collect();
        let details = Details {
            copies: movement::copies(
                &self.draws,
                &Vec::from_iter(variables.iter().map(|variable| variable.summary.distinct)),
            ),
            variables: names.iter().cloned().zip(variables).collect(),
            against: conditions.known.fingerprint.clone(),
            ..Details::default()
        };
        let mut measured = Measured::new(Measures::new(&self.stats, wall_seconds), details, None);
        let variables = measured.details.variables.values().zip(&measured.constants);
        let rhats = variables
            .map(|(variable, &is_constant)| if is_constant { f64::NAN } else { variable.summary.mixing().rhat });
        measured.details.disagreement = Disagreement::new(&self.draws, rhats);
        if self.run.is_pilot() {
            return measured;
        }
        let judged = curves.iter().zip(&measured.constants).filter(|(_, is_constant)| !**is_constant);
        measured.details.curve = curve::worst(judged.map(|(curve, _)| &curve[..]), measured.measures.cpu_seconds);
        let misses = names.iter().zip(&misses).filter_map(|(name, miss)| Some((name, miss.as_ref()?)));
        measured.details.burn_in =
            self.shows_burn_in().then(|| burn_in::estimate(misses, &self.run.lengths.checkpoints()));
        self.measure_jointly(plan, &conditions, &mut measured, control);
        measured
    }

    fn measure_jointly(&self, plan: &Plan, conditions: &Conditions, measured: &mut Measured, control: &Control) {
        let ess = conditions.assumed_ess().or(measured.least_ess().map(|(_, ess)| ess)).unwrap_or(0.0);
        let Measured { details, constants, .. } = measured;
        let spacing = Spacing::joint(conditions.chains, conditions.draws, constants.len());
        let spacing = Spacing { by_row: conditions.is_ensemble, ..spacing };
        if ess < ESS_FAILING || spacing.draws() < Spacing::FEWEST_DRAWS {
            details.score = Some(Err(Obstacle::TooFewDraws));
            return;
        }
        // A batch of an ensemble must outlast its walkers' memory, however many they are.
        let ess = if conditions.is_ensemble { ess.min(4.0 * ess / conditions.chains as f64) } else { ess };
        let varying = |(index, variable): (usize, _)| (!constants[index]).then_some((index, variable));
        let variables =
            Vec::from_iter(details.variables.values().map(|variable| &variable.summary).enumerate().map(varying));
        details.joint = (variables.len() > 1).then(|| Joint::new(self.draws.chains(), &variables, &spacing, ess));
        let points = plan.scoring(self.run).and_then(|scoring| self.points(plan, &scoring, control));
        details.log_density = points.as_ref().ok().and_then(|points| points.log_density(ess));
        details.score =
            Some(points.and_then(|points| score::measure(plan.model(self.run.model), &points, ess, control)));
    }

    /// Some of the draws, as points of the model's own space.
    fn points(
        &self,
        plan: &Plan,
        Scoring { spacing, sources, sparse }: &Scoring,
        control: &Control,
    ) -> Result<Points, Obstacle> {
        if !sparse.is_empty()
            && self.sparse.iter().any(|chain| (chain.columns(), chain.rows()) != (sparse.len(), spacing.rows.len()))
        {
            return Err(Obstacle::MissingVariables);
        }
        let (model, kept) = (plan.model(self.run.model), &plan.judged[self.run.model].kept);
        let (mut values, compacted) = (Vec::with_capacity(sources.len() * spacing.draws()), spacing.compacted());
        for variable in *sources {
            match (kept.binary_search(variable), sparse.binary_search(variable)) {
                (Ok(column), _) => spacing.gather(self.draws.chains(), column, &mut values),
                (_, Ok(column)) => compacted.gather(&self.sparse, column, &mut values),
                _ => unreachable!("a variable that is not kept is sparse"),
            }
        }
        let inverse = model.inverse().ok_or(Obstacle::NoInverse)?;
        Points::new(model, &inverse, Columns::from_values(sources.len(), spacing.draws(), values), control)
    }

    /// The run's plots, if a report could show them: it is the first replicate, or something is amiss in it.
    pub fn digest(&self, plan: &Plan, measured: &Measured) -> Option<Digest> {
        if self.run.is_pilot() || plan.skips_curves {
            return None;
        }
        let conditions = plan.conditions(self.run);
        let judgement = judge_run(measured, &conditions, true);
        let has_diverged = measured.measures.trajectories.is_some_and(|paths| paths.divergences > 0);
        if self.run.replicate > 1 && judgement.findings.is_empty() && !has_diverged {
            return None;
        }
        let (judged, lengths) = (&plan.judged[self.run.model], self.run.lengths);
        let summaries: Vec<Summary> =
            measured.details.variables.values().map(|variable| variable.summary.clone()).collect();
        let source = Source {
            draws: &self.draws,
            summaries: &summaries,
            accounts: self.stats.iter().map(|stats| stats.hamiltonian.as_ref()).collect(),
            early: &self.checkpoints,
            draws_follow: lengths.thin == 1 && self.checkpoints[0].rows() == lengths.dropped,
        };
        let (verdicts, furthest) = judgement.by_variable(measured, &conditions);
        let mut order = worst_first(&summaries, &verdicts);
        // The variable that is furthest from the truth comes first, however well it mixes.
        order.sort_by_key(|&variable| Some(variable) != furthest);
        let exact = |variable: usize| {
            let marginal = || plan.model(self.run.model).marginal(judged.kept[variable]);
            judged.curves[variable].get_or_init(|| Some(ExactDensity::new(&marginal()?).into())).as_deref().cloned()
        };
        let most = (SKETCHES_PER_STUDY / plan.manifest.pairs.len()).clamp(1, SKETCHES_PER_RUN);
        Some(source.digest(&order, most, exact))
    }
}

/// Corrects the ESS and the standard errors of the `variables` of an ensemble.
fn allow_for_dependence(variables: &mut [Analysed]) {
    Dependence::pool(&mut Vec::from_iter(variables.iter_mut().filter_map(|analysed| analysed.dependence.as_mut())));
    for Analysed { variable, curve, dependence, .. } in variables {
        if let Some(dependence) = dependence {
            dependence.correct(&mut variable.summary);
            curve.iter_mut().for_each(|point| dependence.correct_mixing(&mut point.mixing));
        }
    }
}
