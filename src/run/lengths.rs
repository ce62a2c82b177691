//! Chooses lengths where a study gives none.
//!
//! Pilot runs, on a seed that no replicate has, show how much longer each setting has to run. The choice rests on
//! their effective sample sizes and counts of evaluations, never on a clock, so it is the same on every machine.

use crate::plan::{Plan, Run};
use crate::store::Saved;
use crate::study::Setting;
use crate::support::error::Result;
use crate::verdict::thresholds::ESS_FAILING;
use crate::verdict::{Check, Verdict, judge_run};

/// No run is made more than this many times longer, or so long that it takes more evaluations than this.
pub const MOST_FACTOR: usize = 256;
const MOST_EVALUATIONS: f64 = 4e6;
/// A setting that cannot win is still made longer within this many evaluations, about those of two runs of NUTS.
const FEW_EVALUATIONS: f64 = 1e5;
/// A pilot's ESS is uncertain, so it must exceed the target by this much, and one that is extrapolated by more.
const MARGIN: f64 = 1.5;
pub const EXTRAPOLATED_MARGIN: f64 = 1.7;
/// Under this many times the target, a first pilot may just have been spared a slow excursion. A longer one settles that.
const DOUBTFUL: f64 = 3.0;
/// A setting cannot win if a rival gets this many times its ESS per evaluation. Between kinds of sampler an
/// evaluation's cost differs, and only a much wider gap says that.
const GAP_WITHIN_KIND: f64 = 2.0;
const GAP_BETWEEN_KINDS: f64 = 16.0;

/// How far the choice for one model's settings has come.
pub enum Choice {
    /// These pilots have to be run first.
    Pilots(Vec<Run>),
    /// How many times longer each setting runs.
    Factors(Vec<usize>),
}

/// What a pilot that finished shows.
#[derive(Debug, Clone, Copy)]
struct Pilot {
    factor: usize,
    ess: f64,
    /// Evaluations of the density, and at least one for each iteration.
    cost: f64,
    /// Whether more draws are all that it could need.
    is_sound: bool,
    /// Whether nothing but its length speaks against it, so that others have to beat it.
    may_win: bool,
    /// Whether its trajectories show trouble that would be a warning at any length.
    is_troubled: bool,
}

enum Step {
    Settle(usize),
    Try(usize),
}

/// Chooses for the `pairs` with these indices, which are rivals, from the pilots that `find` has. No run is made that `fits` refuses.
pub fn choose<'a>(
    plan: &Plan,
    pairs: &[usize],
    find: impl Fn(Run) -> Option<&'a Saved>,
    fits: impl Fn(Run) -> bool,
) -> Result<Choice> {
    let mut steps = Vec::from_iter(pairs.iter().map(|_| Step::Try(1)));
    let mut latest: Vec<Option<Pilot>> = vec![None; pairs.len()];
    // In rounds, so that the order in which pilots end changes nothing.
    loop {
        let tried =
            |(index, step): (usize, &Step)| if let Step::Try(factor) = *step { Some((index, factor)) } else { None };
        let round = Vec::from_iter(steps.iter().enumerate().filter_map(tried));
        let pilots = Vec::from_iter(round.iter().map(|&(index, factor)| plan.pilot(pairs[index], factor)));
        let missing = Vec::from_iter(pilots.iter().copied().filter(|&run| find(run).is_none()));
        if !missing.is_empty() {
            return Ok(Choice::Pilots(missing));
        } else if round.is_empty() {
            return Ok(Choice::Factors(
                steps.iter().map(|&(Step::Settle(factor) | Step::Try(factor))| factor).collect(),
            ));
        }
        let earlier = latest.clone();
        for (&(index, factor), &run) in round.iter().zip(&pilots) {
            latest[index] = find(run).map_or(Ok(None), |saved| Pilot::new(plan, run, factor, saved))?;
        }
        let rivals = Rivals::new(plan, pairs, &latest);
        for (index, _) in round {
            let pair = pairs[index];
            steps[index] = latest[index].map_or(Step::Settle(1), |pilot| {
                let cannot_win = pilot.is_troubled || rivals.outclass(pair, pilot);
                let most_cost = if cannot_win { FEW_EVALUATIONS } else { MOST_EVALUATIONS };
                let is_allowed = |factor: usize| {
                    factor <= MOST_FACTOR
                        && pilot.cost * (factor / pilot.factor) as f64 <= most_cost
                        && fits(plan.pilot(pair, factor))
                };
                // Only a pilot of the full length shows that a run will end within its timeout.
                let may_extrapolate = setting(plan, pair).run.timeout_seconds.is_none();
                let target = plan.study.target_ess * plan.conditions(plan.pilot(pair, 1)).crowding();
                let first = earlier[index].filter(|earlier| earlier.factor == 1);
                let is_doubtful = |pilot: Pilot| (MARGIN * target..DOUBTFUL * target).contains(&pilot.ess);
                match first {
                    _ if pilot.factor == 1 && pilot.is_sound && is_doubtful(pilot) && is_allowed(2) => Step::Try(2),
                    Some(first) if is_doubtful(first) && pilot.ess >= 2.0 * MARGIN * target => Step::Settle(1),
                    _ => pilot.next(target, may_extrapolate, is_allowed),
                }
            });
        }
    }
}

fn setting(plan: &Plan, pair: usize) -> &Setting {
    &plan.study.settings[plan.manifest.pairs[pair].setting]
}

impl Pilot {
    fn new(plan: &Plan, run: Run, factor: usize, saved: &Saved) -> Result<Option<Self>> {
        let (Some(measured), conditions) = (saved.measured()?, plan.conditions(run)) else { return Ok(None) };
        let judgement = judge_run(&measured, &conditions, false);
        let is_fatal = |check| matches!(check, Check::NonFinite | Check::Stuck | Check::Copies | Check::Divergences);
        // Chains that each mix well, and yet disagree, are in separate modes. No length mends that.
        let mix_well = measured.details.disagreement.is_some_and(|seen| seen.ess_within_chains > ESS_FAILING);
        let are_apart = judgement.are_chains_apart && mix_well;
        let counted = measured.measures.evaluations.density.unwrap_or(0) as f64;
        let iterations = conditions.chains as f64 * conditions.iterations as f64;
        Ok(Some(Self {
            factor,
            ess: judgement.min_ess.max(1.0),
            cost: counted.max(iterations),
            may_win: judgement.findings.iter().all(|finding| matches!(finding.check, Check::Ess | Check::Rhat)),
            is_troubled: judgement
                .findings
                .iter()
                .any(|finding| matches!(finding.check, Check::Divergences | Check::Energy)),
            is_sound: !are_apart
                && !judgement
                    .findings
                    .iter()
                    .any(|finding| finding.verdict == Verdict::Fail && is_fatal(finding.check)),
        }))
    }

    fn next(self, target: f64, may_extrapolate: bool, is_allowed: impl Fn(usize) -> bool) -> Step {
        let factor_for =
            |ess: f64| ((ess / self.ess).ceil().min(1e6) as usize).next_power_of_two().max(2) * self.factor;
        let ess_at = |factor: usize| self.ess * factor as f64 / self.factor as f64;
        if !self.is_sound {
            return Step::Settle(1);
        } else if self.ess >= MARGIN * target {
            return Step::Settle(self.factor);
        }
        let mut factor = factor_for(EXTRAPOLATED_MARGIN * target);
        if !is_allowed(factor) {
            // Half as long may still pass, if narrowly. Otherwise more length would be wasted.
            factor /= 2;
            if ess_at(factor) < target || !is_allowed(factor) {
                return Step::Settle(if self.ess >= target { self.factor } else { 1 });
            }
        }
        match self.ess >= ESS_FAILING {
            _ if factor == self.factor => Step::Settle(factor),
            // For a long run, the next power of two can be much more than it needs.
            true if may_extrapolate && factor >= 16 && ess_at(factor / 4 * 3) >= EXTRAPOLATED_MARGIN * target => {
                Step::Settle(factor / 4 * 3)
            }
            true if may_extrapolate => Step::Settle(factor),
            true => Step::Try(factor),
            false => Step::Try(factor_for(1.5 * ESS_FAILING).min(8 * self.factor).min(factor)),
        }
    }
}

/// The best ESS per evaluation that is well measured, for each kind of sampler.
struct Rivals<'a> {
    plan: &'a Plan,
    best: Vec<(&'a str, f64)>,
}

impl<'a> Rivals<'a> {
    fn new(plan: &'a Plan, pairs: &[usize], pilots: &[Option<Pilot>]) -> Self {
        let mut best = indexmap::IndexMap::<&str, f64>::new();
        for (&pair, pilot) in pairs.iter().zip(pilots) {
            let setting = setting(plan, pair);
            let is_rival = |pilot: &Pilot| {
                pilot.is_sound && pilot.may_win && pilot.ess >= ESS_FAILING / 2.0 && !setting.sampler.is_control()
            };
            // An outside program's counts are its own word, and its draws are yet to be checked.
            if let Some(pilot) = pilot.filter(is_rival).filter(|_| !setting.sampler.is_outside()) {
                let known = best.entry(&setting.entry.kind).or_default();
                *known = known.max(pilot.ess / pilot.cost);
            }
        }
        Self { plan, best: best.into_iter().collect() }
    }

    /// Whether the setting of `pair`, with this `pilot`, clearly cannot win.
    fn outclass(&self, pair: usize, pilot: Pilot) -> bool {
        let setting = setting(self.plan, pair);
        let is_comparable = |kind: &str| kind == setting.entry.kind && !setting.sampler.is_outside();
        let gap = |kind| if is_comparable(kind) { GAP_WITHIN_KIND } else { GAP_BETWEEN_KINDS };
        self.best.iter().any(|&(kind, best)| best > gap(kind) * pilot.ess / pilot.cost)
    }
}
