//! Shares a budget among the races, and runs their trials.

use std::sync::Arc;

use super::candidate::{Dropped, Shown};
use super::contest::Contest;
use super::race::{Race, Rules, Slot, Trial};
use super::trials::{Account, Trials, seconds_taken};
use crate::plan::Plan;
use crate::ranking::Metric;
use crate::run::Event;
use crate::store::Failure;
use crate::support::error::Result;
use crate::verdict::judge_setting;

/// The shares of the budget that confirming the choices should take, and may take for the sake of an interval.
const CONFIRMING: (f64, f64) = (0.1, 0.5);
/// The replicates of a confirmation: the fewest that give a useful interval, and the most that are of use.
const REPLICATES: (usize, usize) = (3, 10);
/// The share that is kept back for that while a race has no leader.
const KEPT_BACK: f64 = 0.3;
/// The share of the budget that is planned for. The rest covers the report and what is hard to foresee.
const AIM: f64 = 0.95;
/// A stop takes effect no sooner than this.
const SHORTEST_TIMEOUT: f64 = 0.05;
/// How often a candidate is tried again, with twice the time, because a busy machine kept it from its CPU seconds.
const MOST_STALLS: usize = 4;

pub struct Search<'a> {
    pub contest: &'a Contest<'a>,
    pub rules: Rules<'a>,
    pub races: Vec<Race>,
    pub account: Account,
    pub budget: f64,
    /// How many times longer than its CPU time a chain takes on the wall clock.
    pub slowness: f64,
}

impl Search<'_> {
    /// The CPU seconds that one replicate of the candidate in `slot` takes, at the length that it needs.
    pub fn seconds(&self, race: &Race, slot: Slot) -> f64 {
        race.seconds(slot, self.factor(race, slot))
    }

    pub fn factor(&self, race: &Race, slot: Slot) -> usize {
        race.candidate(slot).wanted_factor(self.rules.plan, self.rules.fits)
    }

    /// The replicates to confirm with, if one takes so many `seconds`.
    pub fn replicates(&self, seconds: f64) -> usize {
        let within = |share: f64| (share * self.budget / seconds) as usize;
        within(CONFIRMING.0).clamp(REPLICATES.0, REPLICATES.1).min(within(CONFIRMING.1)).max(1)
    }

    /// The seconds to keep back for confirming the leaders of the races with these indices.
    fn reserve(&self, open: &[usize]) -> f64 {
        let races = || open.iter().map(|&at| &self.races[at]);
        let seconds: f64 = races().filter_map(|race| Some(self.seconds(race, race.leader()?))).sum();
        let leaderless = races().filter(|race| race.leader().is_none()).count() as f64 / self.races.len() as f64;
        self.replicates(seconds) as f64 * seconds + leaderless * KEPT_BACK * self.budget
    }

    /// What tells an observer of the trials so far, and of so many seconds spent.
    pub fn progress(&self) -> impl Fn(f64) -> Event<'static> + use<> {
        let trials = self.races.iter().flat_map(Race::candidates).map(|(_, candidate)| candidate.trials).sum();
        let budget = self.budget;
        move |spent| Event::Tuning { spent, budget, trials }
    }

    /// Runs trials for the races with the indices `open`, until none is worth running or can be paid for.
    pub fn run(&mut self, open: &[usize], trials: &mut Trials, observe: &mut dyn FnMut(Event)) -> Result<()> {
        let mut active = open.to_vec();
        loop {
            active.iter().for_each(|&at| self.races[at].review(&self.rules));
            let mut round = Vec::new();
            // Each race gets an equal share, and what one does not use goes to the others.
            while round.is_empty() && !active.is_empty() {
                let left = AIM * self.budget - self.reserve(open) - self.account.spent;
                let share = (left + active.iter().map(|&at| self.races[at].spent).sum::<f64>()) / active.len() as f64;
                let propose = |&at: &usize| {
                    let race = &self.races[at];
                    race.propose(&self.rules, (share - race.spent).min(left)).into_iter().map(move |trial| (at, trial))
                };
                round = Vec::from_iter(active.iter().flat_map(propose));
                active.retain(|at| round.iter().any(|(race, _)| race == at));
            }
            if round.is_empty() || !self.play(&round, trials, observe)? {
                return Ok(());
            }
        }
    }

    /// The wall seconds in which a chain of `trial` should get its share of the CPU seconds that it may take.
    fn timeout(&self, race: usize, trial: Trial) -> f64 {
        let chains = self.races[race].candidate(trial.slot).setting(self.rules.plan).run.chains;
        (self.slowness * trial.most_seconds / chains as f64).max(SHORTEST_TIMEOUT)
    }

    /// Runs one `round`, and says whether it ended.
    fn play(&mut self, round: &[(usize, Trial)], trials: &mut Trials, observe: &mut dyn FnMut(Event)) -> Result<bool> {
        let base = self.rules.plan;
        let entry = |&(race, trial): &(usize, Trial)| {
            let candidate = self.races[race].candidate(trial.slot);
            let (mut entry, run) = (candidate.entry_at(base, trial.factor), &candidate.setting(base).run);
            let timeout = self.timeout(race, trial) * 2f64.powi(candidate.stalls as i32);
            entry.insert("timeout_seconds".into(), run.timeout_seconds.map_or(timeout, |own| own.min(timeout)).into());
            entry.insert("seed".into(), candidate.trial_seed(base, candidate.trials + candidate.stalls).into());
            entry
        };
        let mut plan = base.with_study(self.contest.study(round.iter().map(entry).collect(), 1)?)?;
        // No report shows a trial, but its bias is read from its curve.
        plan.skips_curves = self.rules.by != Metric::Bias;
        let (plan, progress) = (Arc::new(plan), self.progress());
        let tick = |spent| observe(progress(spent));
        let Some(cost) = trials.run(&plan, &mut self.account, tick)? else { return Ok(false) };

        let taken = |setting| trials.find(&plan, setting).map_or(0.0, |saved| seconds_taken(saved, 1));
        let taken = Vec::from_iter((0..round.len()).map(taken));
        let overhead = (cost - taken.iter().sum::<f64>()).max(0.0) / round.len() as f64;
        // A trial is stopped by the wall clock. If the stopped ones got little of the CPU, that says nothing of them.
        let is_stopped = |&setting: &usize| {
            trials
                .find(&plan, setting)
                .is_some_and(|saved| matches!(saved.record.outcome, Err(Failure::Timeout { .. })))
        };
        let (stopped, others): (Vec<_>, Vec<_>) = (0..round.len()).partition(is_stopped);
        let got = cost - others.iter().map(|&setting| taken[setting]).sum::<f64>();
        let due = stopped.iter().map(|&at| self.timeout(round[at].0, round[at].1) / self.slowness).sum::<f64>();
        for (setting, &(race, trial)) in round.iter().enumerate() {
            self.races[race].spent += taken[setting] + overhead;
            self.races[race].overhead += (overhead - self.races[race].overhead) / 2.0;
            let candidate = self.races[race].candidate_mut(trial.slot);
            // An outside program may be idle by its own fault.
            let is_stalled = got < due && stopped.contains(&setting) && !candidate.setting(base).sampler.is_outside();
            if is_stalled && candidate.stalls < MOST_STALLS {
                candidate.stalls += 1;
            } else {
                self.note(race, trial, &plan, setting, trials)?;
            }
        }
        observe(self.progress()(self.account.spent));
        Ok(true)
    }

    /// Tells its candidate how a `trial` went, which is the one with the index `setting` in `plan`.
    fn note(&mut self, race: usize, trial: Trial, plan: &Plan, setting: usize, trials: &Trials) -> Result<()> {
        let candidate = self.races[race].candidate_mut(trial.slot);
        candidate.trials += 1;
        let run = plan.runs().iter().find(|run| run.setting == setting);
        let Some((&run, saved)) = run.zip(trials.find(plan, setting)) else {
            candidate.dropped = Some(Dropped::Failed);
            return Ok(());
        };
        let measures = match &saved.record.outcome {
            Ok(measures) => measures,
            Err(failure) => {
                candidate.add_failure(failure, candidate.setting(self.rules.plan).run.timeout_seconds);
                return Ok(());
            }
        };
        let slowness = measures.chain_wall_seconds.timed() / measures.cpu_seconds.timed();
        self.slowness =
            self.slowness.max(if measures.cpu_seconds.timed() > SHORTEST_TIMEOUT { 1.2 * slowness } else { 0.0 });

        let earlier = candidate.shown.take().filter(|shown| shown.factor == trial.factor);
        let runs = Vec::from_iter(earlier.into_iter().flat_map(|shown| shown.runs).chain([run.id]));
        let saved = runs.iter().filter_map(|&id| trials.archive.find(id, Some(run.lengths), None));
        let measured = saved.filter_map(|saved| saved.measured().transpose()).collect::<Result<Vec<_>>>()?;
        let standing = judge_setting(&measured, &plan.conditions(run));
        let measures = Vec::from_iter(measured.iter().map(|run| &run.measures));
        let shown = Shown::new(trial.factor, runs, &measures, &standing, self.rules.by, plan.study.max_divergence_rate);
        if shown.estimate().is_none() && shown.cause.is_none() {
            candidate.dropped = Some(Dropped::Unmeasured);
        }
        candidate.shown = Some(shown);
        Ok(())
    }
}
