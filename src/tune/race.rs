//! The search for the best setting on one posterior: which trials to run next, and who leads.
//!
//! A surrogate for each kind of sampler pools the trials so far. The next trials are those with the largest expected
//! improvement for their cost. So hopeless settings get one short trial or none, and close contenders get many.

use indexmap::IndexMap;
use serde_json::Value;

use super::candidate::{Candidate, Dropped, Shown};
use super::space::{Space, Step};
use super::surrogate::{Belief, Likeness, Surrogate};
use crate::plan::{Plan, Run};
use crate::ranking::Metric;
use crate::study::Entry;

/// A surrogate rests on at most so many settings, the best, and weighs at most so many that are untried.
const MOST_SEEN: usize = 80;
const MOST_WEIGHED: usize = 400;
/// A trial is worth running if it is expected to gain this share of efficiency.
const LEAST_GAIN: f64 = 0.003;
/// The share of its budget with which a race stops exploring.
const LATE: f64 = 0.3;
/// The variance of the next trial's result, for choosing it.
const USUAL_NOISE: f64 = 0.02;
/// What a setting that was dropped counts as, against a leader at 0.
const DROPPED: Belief = Belief { mean: -1.0, variance: 0.1 };

/// The settings of one kind of sampler on one model.
struct Family {
    candidates: Vec<Candidate>,
    space: Space,
    likeness: Likeness,
    /// The setting to try first.
    opening: usize,
    /// What the surrogate says of the settings that were last weighed, by their indices.
    beliefs: IndexMap<usize, Belief>,
    has_news: bool,
}

/// A candidate, by its family and its place in that.
pub type Slot = (usize, usize);

/// A trial to run.
#[derive(Debug, Clone, Copy)]
pub struct Trial {
    pub slot: Slot,
    pub factor: usize,
    /// The CPU seconds that it is expected to take, and those after which it is stopped.
    pub seconds: f64,
    pub most_seconds: f64,
}

/// What all races share.
pub struct Rules<'a> {
    pub plan: &'a Plan,
    pub by: Metric,
    /// Whether a run fits in memory.
    pub fits: &'a dyn Fn(Run) -> bool,
    /// Whether a study could hold this sampler entry.
    pub accepts: &'a dyn Fn(&Entry) -> bool,
}

pub struct Race {
    families: Vec<Family>,
    /// The CPU seconds that its trials have cost.
    pub spent: f64,
    /// Those that a trial costs beyond its chains.
    pub overhead: f64,
    rounds: usize,
    /// The log efficiency that values are measured from.
    top: f64,
}

impl Race {
    /// Among `candidates`. If they `open_with_defaults`, each kind's first is tried first, and else its most central.
    pub fn new(plan: &Plan, candidates: Vec<Candidate>, open_with_defaults: bool) -> Self {
        let mut groups = IndexMap::<_, Vec<Candidate>>::new();
        for candidate in candidates {
            groups.entry((&candidate.setting(plan).entry.kind, candidate.origin.model)).or_default().push(candidate);
        }
        // Each kind meets every form before the next kind meets any.
        let kinds = indexmap::IndexSet::<_>::from_iter(groups.keys().map(|(kind, _)| *kind));
        groups.sort_by_cached_key(|(kind, _), _| kinds.get_index_of(kind));
        let family = |mut candidates: Vec<Candidate>| {
            let is_outside = matches!(&*candidates[0].setting(plan).entry.kind, "command" | "python");
            let typed = if is_outside || open_with_defaults { Value::Null } else { candidates[0].entry.clone().into() };
            let space = Space::new(&Vec::from_iter(candidates.iter().map(|candidate| &candidate.values)), &typed);
            candidates.iter_mut().for_each(|candidate| candidate.point = space.point(&candidate.values));
            let off_centre =
                |at: &usize| if open_with_defaults { 0.0 } else { space.off_centre(&candidates[*at].point) };
            let opening = (0..candidates.len()).min_by(|a, b| off_centre(a).total_cmp(&off_centre(b))).unwrap_or(0);
            let likeness = Likeness::new(space.are_numbers());
            Family { candidates, space, likeness, opening, beliefs: IndexMap::new(), has_news: false }
        };
        Self { families: groups.into_values().map(family).collect(), spent: 0.0, overhead: 0.0, rounds: 0, top: 0.0 }
    }

    pub fn candidate(&self, (family, index): Slot) -> &Candidate {
        &self.families[family].candidates[index]
    }

    pub fn candidate_mut(&mut self, (family, index): Slot) -> &mut Candidate {
        self.families[family].has_news = true;
        &mut self.families[family].candidates[index]
    }

    pub fn candidates(&self) -> impl Iterator<Item = (Slot, &Candidate)> {
        let families = self.families.iter().enumerate();
        families.flat_map(|(family, own)| (0..).zip(&own.candidates).map(move |(index, one)| ((family, index), one)))
    }

    /// The best of the tried candidates that are `wanted`. One that was seldom tried has to be a little better.
    fn best(&self, wanted: impl Fn(&Candidate) -> bool) -> Option<(Slot, Belief)> {
        let weighed = self
            .families
            .iter()
            .enumerate()
            .flat_map(|(family, own)| own.beliefs.iter().map(move |(&index, &belief)| ((family, index), belief)));
        let cautious = |belief: &Belief| belief.mean - 0.5 * belief.variance.sqrt();
        let tried = weighed.filter(|&(slot, _)| self.candidate(slot).trials > 0 && wanted(self.candidate(slot)));
        tried.max_by(|a, b| cautious(&a.1).total_cmp(&cautious(&b.1)))
    }

    /// The best candidate that passes.
    pub fn leader(&self) -> Option<Slot> {
        self.best(Candidate::passes).map(|(slot, _)| slot)
    }

    /// The candidate that comes closest to passing, or else one that shows what goes wrong.
    pub fn closest(&self) -> Option<Slot> {
        let shown = self.best(|candidate| candidate.dropped.is_none() && candidate.shown.is_some());
        let is_telling =
            |candidate: &Candidate| matches!(candidate.dropped, Some(Dropped::Failed | Dropped::Unmeasured));
        shown.or_else(|| self.best(is_telling)).map(|(slot, _)| slot)
    }

    /// The CPU seconds that a run of the candidate in `slot` is expected to take, `factor` times longer.
    pub fn seconds(&self, slot: Slot, factor: usize) -> f64 {
        let nearest = self.nearest_shown(slot).or_else(|| self.candidate(self.leader()?).shown.as_ref());
        nearest.map_or(0.0, |shown| shown.seconds * factor as f64 / shown.factor as f64) + self.overhead
    }

    fn nearest_shown(&self, (family, index): Slot) -> Option<&Shown> {
        let Family { candidates, likeness, beliefs, .. } = &self.families[family];
        let shown = beliefs.keys().map(|&other| &candidates[other]).filter(|other| other.shown.is_some());
        let alike = shown.map(|other| (likeness.between(&other.point, &candidates[index].point), other));
        candidates[index].shown.as_ref().or_else(|| alike.max_by(|a, b| a.0.total_cmp(&b.0))?.1.shown.as_ref())
    }

    /// Takes in the trials since the last call, and adds settings around the best.
    pub fn review(&mut self, rules: &Rules) {
        self.rounds += 1;
        let mean = |candidate: &Candidate| Some(candidate.shown.as_ref()?.estimate()?.mean);
        let top = |wanted: fn(&Candidate) -> bool| {
            self.candidates().filter(|(_, one)| wanted(one)).filter_map(|(_, one)| mean(one)).max_by(f64::total_cmp)
        };
        let top = top(Candidate::passes).or_else(|| top(|_| true)).unwrap_or(0.0);
        let has_moved = std::mem::replace(&mut self.top, top) != top;
        for family in self.families.iter_mut().filter(|family| has_moved || family.has_news) {
            family.refine(rules);
            family.weigh(rules, top, self.rounds);
        }
    }

    /// The next trials, which are expected to cost at most `allowance` CPU seconds. None are left when it is over.
    pub fn propose(&self, rules: &Rules, allowance: f64) -> Vec<Trial> {
        let done: usize = self.candidates().map(|(_, candidate)| candidate.trials).sum();
        // The first trial goes alone, as it sets the pace that the others are held to.
        let mut count = if done == 0 { 1 } else { (done / 6).clamp(2, 64) };
        let (mut wishes, mut trials, mut left) = (self.wishes(rules, allowance), Vec::new(), allowance);
        // A leader that has no rival is left to the confirmation.
        if wishes.iter().all(|(trial, ..)| Some(trial.slot) == self.leader() && self.candidate(trial.slot).trials > 1) {
            return trials;
        }
        // Late in the search, a new discovery could not be made sure of. The rest goes to telling the best apart.
        if allowance < LATE * (allowance + self.spent) && self.leader().is_some() {
            let hope = |(family, index): Slot| {
                self.families[family].beliefs.get(&index).map_or(f64::MIN, |own| own.mean + 0.5 * own.variance.sqrt())
            };
            wishes.sort_by(|a, b| hope(b.0.slot).total_cmp(&hope(a.0.slot)));
            count = count.div_ceil(3);
            wishes.truncate(count + 2);
        }
        while trials.len() < count {
            wishes.retain(|(trial, ..)| trial.seconds < left);
            let Some(at) = (0..wishes.len()).rev().max_by(|&a, &b| wishes[a].1.total_cmp(&wishes[b].1)) else { break };
            let (trial, _, informs) = wishes.swap_remove(at);
            let (family, point) = (&self.families[trial.slot.0], &self.candidate(trial.slot).point);
            // This trial will tell much of what its neighbours' would.
            for (other, score, _) in wishes.iter_mut().filter(|(other, ..)| other.slot.0 == trial.slot.0) {
                *score *= 1.0 - informs * family.likeness.between(point, &self.candidate(other.slot).point).powi(2);
            }
            left -= trial.seconds;
            trials.push(trial);
        }
        trials
    }

    /// Each trial that is worth running, with its score, and the share of the doubt about its setting that it removes.
    fn wishes(&self, rules: &Rules, allowance: f64) -> Vec<(Trial, f64, f64)> {
        let leader = self.best(Candidate::passes);
        let pace =
            leader.and_then(|(slot, _)| self.candidate(slot).shown.as_ref()).map(|shown| shown.seconds / shown.ess);
        let trial = |slot: Slot| {
            let (candidate, setting) = (self.candidate(slot), self.candidate(slot).setting(rules.plan));
            let factor = match self.nearest_shown(slot) {
                Some(near) if candidate.shown.is_none() && setting.has_open_lengths() => (near.factor / 2).max(1),
                _ => candidate.wanted_factor(rules.plan, rules.fits),
            };
            // No run has many more effective draws than draws, so one that takes longer than this cannot win. An outside
            // program's start-up is not ranked on, so nothing can be said of it.
            let draws = (setting.run.chains * candidate.lengths(rules.plan, factor).draws) as f64;
            let hopeless = pace.filter(|_| !setting.sampler.is_outside() && candidate.shown.is_none());
            let hopeless = hopeless.map(|pace| pace * draws * if rules.by == Metric::Time { 1.5 } else { 6.0 });
            let seconds = self.seconds(slot, factor);
            let affordable = allowance.min((allowance / 2.0).max(3.0 * seconds)).max(1.5 * seconds);
            Trial { slot, factor, seconds, most_seconds: hopeless.map_or(affordable, |most| most.min(affordable)) }
        };
        let mut wishes = Vec::new();
        for (at, family) in self.families.iter().enumerate() {
            if family.beliefs.is_empty() {
                wishes.push((trial((at, family.opening)), 1e9 - at as f64, 1.0));
            }
            for (&index, belief) in family.beliefs.iter().filter(|(index, _)| family.candidates[**index].may_try()) {
                let candidate = &family.candidates[index];
                // With time to spare, each of the study's own settings is tried once.
                let floor = if candidate.trials == 0 && !candidate.is_refined { LEAST_GAIN } else { 0.0 };
                let gain = belief.improvement(leader.map_or(-0.3, |(_, best)| best.mean)).max(floor);
                if gain >= LEAST_GAIN {
                    let (trial, informs) = (trial((at, index)), belief.variance / (belief.variance + USUAL_NOISE));
                    // However well its neighbours vouch for it, a setting cannot lead before it has passed.
                    let is_unproven = candidate.shown.as_ref().is_none_or(|shown| shown.factor < trial.factor);
                    let promise = match candidate.shown.as_ref() {
                        _ if is_unproven => 1.3,
                        Some(shown) if shown.cause.is_some() => 0.2,
                        _ => 1.0,
                    };
                    let use_of_it = informs.sqrt() * promise;
                    wishes.push((trial, gain * use_of_it / trial.seconds.max(1e-4).sqrt(), informs));
                }
            }
        }
        wishes
    }
}

impl Family {
    /// What `candidate`'s trials say of it, against the log efficiency `top`.
    fn observed(candidate: &Candidate, rules: &Rules, top: f64) -> Belief {
        let shown = candidate.shown.as_ref().filter(|_| candidate.dropped.is_none());
        let Some((shown, Belief { mean, variance })) = shown.and_then(|shown| Some((shown, shown.estimate()?))) else {
            return DROPPED;
        };
        let may_grow = candidate.wanted_factor(rules.plan, rules.fits) > shown.factor;
        // The speed of a setting that cannot pass is no promise for its neighbours.
        let mean = if shown.cause.is_none() || may_grow { mean - top } else { (mean - top).min(0.0) };
        // Trouble sets in suddenly, so it too says less of them than a smooth process would think.
        let penalty = shown.penalty(may_grow);
        let (mean, variance) = (mean - penalty, variance + penalty * penalty / 4.0);
        // How very bad a bad setting is says little about the good ones, so the scale is squeezed below the top.
        let squeeze = 1.0 - mean.min(0.0);
        Belief { mean: mean.max(0.0) - squeeze.ln(), variance: variance / squeeze + 1e-4 }
    }

    fn weigh(&mut self, rules: &Rules, top: f64, round: usize) {
        let (tried, mut untried): (Vec<_>, Vec<_>) =
            (0..self.candidates.len()).partition(|&at| self.candidates[at].trials > 0);
        let observed = |&at: &usize| (&self.candidates[at].point[..], Self::observed(&self.candidates[at], rules, top));
        let mut seen = Vec::from_iter(tried.iter().map(observed));
        let own = Vec::from_iter(seen.iter().map(|(_, belief)| *belief));
        seen.sort_by(|a, b| b.1.mean.total_cmp(&a.1.mean));
        let Some(&(best, _)) = seen.first() else { return };
        // Of very many, the best are kept, and evenly spaced ones of the rest, which mark where not to look.
        let rest = seen.split_off(seen.len().min(MOST_SEEN / 2));
        let is_thinned = rest.len() > MOST_SEEN / 2;
        seen.extend(rest.iter().step_by(rest.len().div_ceil(MOST_SEEN / 2).max(1)));
        if std::mem::take(&mut self.has_news) {
            self.likeness.learn(2 * round..2 * round + 2, &seen);
        }
        if untried.len() > MOST_WEIGHED {
            let step = 2 * untried.len() / MOST_WEIGHED;
            let spread = Vec::from_iter(untried.iter().copied().skip(round % step).step_by(step));
            let distance = |&at: &usize| (-1e12 * self.likeness.between(best, &self.candidates[at].point)) as i64;
            untried.sort_by_cached_key(distance);
            untried.splice(MOST_WEIGHED / 2.., spread);
        }
        let surrogate = Surrogate::new(&self.likeness, &seen);
        let belief = |at: usize| surrogate.at(&self.candidates[at].point);
        let of_tried = tried.iter().zip(own).map(|(&at, own)| {
            let is_left_out = is_thinned && !seen.iter().any(|(point, _)| **point == self.candidates[at].point);
            (at, if is_left_out { own } else { belief(at) })
        });
        self.beliefs = of_tried.chain(untried.into_iter().map(|at| (at, belief(at)))).collect();
    }

    /// Adds the neighbours of its best setting, and deeper trees where a setting's were cut off.
    fn refine(&mut self, rules: &Rules) {
        let tried = self.beliefs.iter().filter(|(at, _)| self.candidates[**at].shown.is_some());
        let Some((&best, _)) = tried.max_by(|a, b| a.1.mean.total_cmp(&b.1.mean)) else { return };
        let parent = self.candidates[best].clone();
        let points = Vec::from_iter(self.candidates.iter().map(|candidate| &candidate.point[..]));
        let mut steps = self.space.steps(&parent.point, &points, parent.setting(rules.plan).entry.kind != "command");
        let depth = parent.values["max_depth"]
            .as_u64()
            .filter(|_| parent.shown.as_ref().is_some_and(|shown| shown.has_saturated_trees));
        steps.extend(depth.map(|depth| Step { pointer: "/max_depth".into(), values: vec![(depth + 2).into()] }));
        for step in steps {
            let key = step.pointer.split('/').nth(1).unwrap_or_default();
            let changed = step.values.iter().map(|value| {
                let (mut entry, mut values) = (parent.entry.clone(), parent.values.clone());
                *values.pointer_mut(&step.pointer).expect("the space found it there") = value.clone();
                entry.insert(key.into(), values[key].clone());
                Candidate { point: self.space.point(&values), ..Candidate::new(parent.origin, entry, values, true) }
            });
            let is_known = |new: &Candidate| {
                self.candidates.iter().any(|known| known.point == new.point && known.values == new.values)
            };
            let new = changed.take_while(|new| !is_known(new)).find(|new| (rules.accepts)(&new.entry));
            self.candidates.extend(new);
        }
    }
}
