//! From a run's chains to its record: variable by variable, and then as a whole.

use super::{burn_in, curve};
use crate::diagnostics::{Hamiltonian, Mixing, Summary, summarize};
use crate::digest::{Digest, Exact, Source, worst_first};
use crate::draws::{Columns, Draws};
use crate::plan::{Plan, Run};
use crate::sampler::{ChainStats, Sampled};
use crate::store::{CurvePoint, Details, Evaluations, Measures, Phases, Trajectories, Variable};
use crate::support::clock::Seconds;
use crate::verdict::{self, Check, Errors, Finding, Verdict, truth};

/// About as many variables as a report can plot in all, and the most that it plots of one run.
const SKETCHES_PER_STUDY: usize = 800;
const SKETCHES_PER_RUN: usize = 12;

/// All the chains of one run.
pub struct Chains {
    pub run: Run,
    pub draws: Draws,
    pub warmup: Vec<Columns>,
    pub checkpoints: Vec<Columns>,
    pub stats: Vec<ChainStats>,
}

/// What is found for one variable.
pub struct Analysed {
    summary: Summary,
    errors: Option<Errors>,
    curve: Vec<CurvePoint>,
    last_miss: Option<burn_in::LastMiss>,
}

impl Chains {
    pub fn new(plan: &Plan, run: Run, chains: impl Iterator<Item = Sampled>) -> Self {
        let (draws, warmup, checkpoints, stats) =
            chains.map(|chain| (chain.draws, chain.warmup, chain.checkpoints, chain.stats)).collect();
        Self { run, draws: Draws::new(plan.judged[run.model].names.clone(), draws), warmup, checkpoints, stats }
    }

    fn superchains(&self, plan: &Plan) -> Option<usize> {
        plan.study.settings[self.run.setting].run.superchains
    }

    /// Superchains too short for an ESS of their own count as one independent draw a chain.
    fn assumed_ess(&self, plan: &Plan) -> Option<f64> {
        self.superchains(plan)
            .filter(|_| self.draws.length() < verdict::SHORTEST_CHAIN)
            .map(|_| self.stats.len() as f64)
    }

    fn shows_burn_in(&self) -> bool {
        self.checkpoints.len() >= burn_in::FEWEST_CHAINS && self.checkpoints.iter().all(|chain| chain.rows() > 1)
    }

    pub fn analyse(&self, plan: &Plan, variable: usize) -> Analysed {
        let (chains, truth) = (self.draws.variable(variable), plan.judged[self.run.model].truths[variable].as_ref());
        let summary = match self.superchains(plan) {
            Some(groups) => summarize(&chains).with_superchains(&chains, groups),
            None => summarize(&chains),
        };
        Analysed {
            errors: truth.map(|truth| truth.errors(&chains, &summary, self.assumed_ess(plan))),
            curve: curve::halvings(&chains, &summary, truth),
            last_miss: self
                .shows_burn_in()
                .then(|| burn_in::last_miss(&self.checkpoints, variable, truth, &summary))
                .flatten(),
            summary,
        }
    }

    pub fn conclude(&self, plan: &Plan, variables: &[Analysed], wall_seconds: f64) -> (Measures, Details) {
        let named = || self.draws.names().iter().zip(variables);
        let summaries: Vec<Summary> = variables.iter().map(|variable| variable.summary.clone()).collect();
        let errors: Vec<_> = named().filter_map(|(name, variable)| Some((name.as_str(), variable.errors?))).collect();
        let accounts: Vec<Hamiltonian> = self.stats.iter().filter_map(|stats| stats.hamiltonian.clone()).collect();
        let superchains = self.superchains(plan);
        let mut findings = verdict::convergence(&self.draws, &summaries, superchains);
        findings.extend(verdict::hamiltonian(&accounts).into_iter().chain(truth::check(&errors)));
        let blind_spots: Vec<_> = self
            .blind_spots(plan, &summaries)
            .filter(|new| findings.iter().all(|known| known.check != new.check))
            .collect();
        findings.extend(blind_spots);
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.verdict), finding.check));

        let cpu_seconds = self.phases(|seconds| seconds.cpu);
        let curve = curve::worst(variables.iter().map(|variable| &variable.curve[..]), cpu_seconds);
        let whole = curve[curve.len() - 1];
        let nested_rhat = || summaries.iter().map(|summary| summary.rhat_nested).fold(f64::NAN, f64::max);
        let ess = named().map(|(name, variable)| (name, variable.summary.least_ess()));
        let least = ess.filter(|(_, ess)| !ess.is_nan()).min_by(|a, b| a.1.total_cmp(&b.1));
        let misses = named().filter_map(|(name, variable)| Some((name, variable.last_miss.as_ref()?)));
        let count = self.stats.len() as f64;
        let measures = Measures {
            findings,
            notes: self
                .stats
                .iter()
                .flat_map(|stats| stats.notes.clone())
                .collect::<indexmap::IndexSet<_>>()
                .into_iter()
                .take(10)
                .collect(),
            clock: self.stats.iter().map(|stats| stats.clock).max().unwrap_or_default(),
            cpu_seconds,
            chain_wall_seconds: self.phases(|seconds| seconds.wall),
            wall_seconds,
            evaluations: Evaluations {
                density: self.total(|stats| stats.density_evaluations),
                gradient: self.total(|stats| stats.gradient_evaluations),
            },
            acceptance_rate: self.total(|stats| stats.acceptance_rate).map(|total| total / count),
            accept_prob: self.total(|stats| stats.accept_prob).map(|total| total / count),
            trajectories: trajectories(&accounts),
            worst: Mixing {
                rhat: if superchains.is_some() { nested_rhat() } else { whole.mixing.rhat },
                ..whole.mixing
            },
            min_ess: self.assumed_ess(plan).or(least.map(|(_, ess)| ess)).unwrap_or(f64::NAN),
            worst_variable: least.map(|(name, _)| name.clone()),
            max_error: whole.error,
            needed: curve::needed(&curve, cpu_seconds).filter(|_| superchains.is_none()),
            burn_in: self
                .shows_burn_in()
                .then(|| burn_in::estimate(misses, &plan.study.settings[self.run.setting].lengths.checkpoints())),
        };
        let variables = named()
            .zip(summaries)
            .map(|((name, variable), summary)| (name.clone(), Variable { summary, errors: variable.errors }));
        (measures, Details { variables: variables.collect(), curve })
    }

    /// The run's plots, if a report could show them: it is the first replicate, or it does not pass.
    pub fn digest(&self, plan: &Plan, variables: &[Analysed], measures: &Measures) -> Option<Digest> {
        if self.run.replicate > 1 && measures.findings.is_empty() {
            return None;
        }
        let (judged, lengths) = (&plan.judged[self.run.model], plan.study.settings[self.run.setting].lengths);
        let summaries: Vec<Summary> = variables.iter().map(|variable| variable.summary.clone()).collect();
        let source = Source {
            draws: &self.draws,
            summaries: &summaries,
            accounts: self.stats.iter().map(|stats| stats.hamiltonian.as_ref()).collect(),
            early: &self.checkpoints,
            draws_follow: lengths.thin == 1 && self.checkpoints[0].rows() == lengths.dropped,
        };
        let verdicts = verdict::variable_verdicts(&self.draws, &summaries, self.superchains(plan));
        let mut order = worst_first(&summaries, &verdicts);
        if measures.findings.iter().any(|finding| finding.check == Check::Truth) {
            // The variable that is furthest from the truth comes first, however well it mixes.
            let misses = |place: usize| variables[order[place]].errors.into_iter().flat_map(|errors| errors.each());
            let error = |place: usize| misses(place).map(|(_, miss)| miss.z.abs()).fold(0.0, f64::max);
            let furthest = (0..order.len()).max_by(|&a, &b| error(a).total_cmp(&error(b)))?;
            order[..=furthest].rotate_right(1);
        }
        let exact = |variable: usize| {
            let marginal = || plan.model(self.run.model).marginal(judged.kept[variable]);
            judged.curves[variable].get_or_init(|| Some(Exact::new(&marginal()?).into())).as_deref().cloned()
        };
        let most = (SKETCHES_PER_STUDY / plan.manifest.pairs.len()).clamp(1, SKETCHES_PER_RUN);
        Some(source.digest(&order, most, exact))
    }

    /// What the draws alone cannot show, and the model and the starts do.
    fn blind_spots(&self, plan: &Plan, summaries: &[Summary]) -> impl Iterator<Item = Finding> {
        let judged = &plan.judged[self.run.model];
        let has_draws = self.stats.len() * self.draws.length() > 1;
        let frozen = (0..summaries.len())
            .find(|&index| has_draws && judged.must_vary[index] && summaries[index].distinct == 1)
            .map(|index| {
                let reason = format!(
                    "`{}`: stuck, as it is no constant and has one value in every draw; try another step or start",
                    judged.names[index]
                );
                Finding::certain(Check::Stuck, Verdict::Fail, reason)
            });
        let is_blind = self.superchains(plan).is_some()
            && plan.has_one_start(self.run)
            && judged.truths.iter().any(Option::is_none);
        let reason = "all superchains start at one point, so nested R-hat cannot show whether they have forgotten it; \
                      leave out `init`, give one start for each, or give a `reference`";
        frozen.into_iter().chain(is_blind.then(|| Finding::certain(Check::OneStart, Verdict::Warn, reason.into())))
    }

    /// The sum over chains, if every chain has the value.
    fn total<T: std::iter::Sum>(&self, value: impl Fn(&ChainStats) -> Option<T>) -> Option<T> {
        self.stats.iter().map(value).sum()
    }

    fn phases(&self, clock: fn(Seconds) -> f64) -> Phases {
        let warmup = self.total(|stats| stats.warmup.map(clock));
        // If only some chains tell their warm-up apart, none of it may drop out of the time.
        let unsplit = |stats: &ChainStats| stats.warmup.filter(|_| warmup.is_none()).map_or(0.0, clock);
        let sampling = self.stats.iter().map(|stats| clock(stats.sampling) + unsplit(stats)).sum();
        Phases { setup: self.total(|stats| stats.setup.map(clock)), warmup, sampling }
    }
}

fn trajectories(chains: &[Hamiltonian]) -> Option<Trajectories> {
    let mean = |value: fn(&Hamiltonian) -> f64| chains.iter().map(value).sum::<f64>() / chains.len() as f64;
    (!chains.is_empty()).then(|| Trajectories {
        divergences: chains.iter().map(|chain| chain.divergences).sum(),
        saturated: chains.iter().map(|chain| chain.saturated).sum(),
        tree_depth: mean(Hamiltonian::mean_depth),
        step_size: mean(|chain| chain.step_size),
        e_bfmi: chains.iter().map(Hamiltonian::e_bfmi).fold(f64::NAN, f64::min),
    })
}
