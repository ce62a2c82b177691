//! Confirms the leaders of a search on fresh seeds.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::candidate::Dropped;
use super::choice::{self, Finalist};
use super::search::Search;
use super::trials;
use crate::benchmark::Benchmark;
use crate::ranking::Row;
use crate::run::{Event, Options};
use crate::store::Folder;
use crate::support::error::Result;

/// By this factor the budget may be overdrawn, to confirm a second choice where the first does not pass.
const OVERDRAFT: f64 = 1.15;
/// The share of the budget that may go to running the baseline beside the choice.
const FOR_BASELINE: f64 = 0.08;

/// The study that confirms the choices on fresh seeds.
#[derive(Default)]
pub struct Finals {
    finalists: Vec<Finalist>,
    replicates: usize,
    benchmark: Option<Benchmark>,
}

impl Finals {
    /// Adds the leaders of the `open` races, as far as the budget allows, and says whether there are any.
    pub fn admit(&mut self, search: &Search, open: &[usize]) -> bool {
        let is_first = self.finalists.is_empty();
        let finalist = |race: usize, slot, is_baseline| {
            let own = &search.races[race];
            let candidate = own.candidate(slot).clone();
            (
                Finalist { race, slot, candidate, factor: search.factor(own, slot), is_baseline },
                search.seconds(own, slot),
            )
        };
        // Where nothing passes, the report should show why.
        let leader = |&at: &usize| {
            let race = &search.races[at];
            Some(finalist(at, race.leader().or_else(|| race.closest().filter(|_| is_first))?, false))
        };
        let is_new =
            |new: &Finalist| !self.finalists.iter().any(|known| (known.race, known.slot) == (new.race, new.slot));
        let mut leaders = Vec::from_iter(open.iter().filter_map(leader).filter(|(new, _)| is_new(new)));
        let mut left = OVERDRAFT * search.budget - search.account.spent;
        if is_first {
            let seconds = leaders.iter().map(|(_, seconds)| seconds).sum::<f64>();
            self.replicates = search.replicates(seconds).min((left / seconds) as usize).max(1);
        }
        let baseline = |(leader, _): &(Finalist, f64)| {
            let mut candidates = search.races[leader.race].candidates();
            let (slot, candidate) =
                candidates.find(|(_, one)| Some(one.origin.setting) == search.contest.baseline())?;
            let (baseline, seconds) = finalist(leader.race, slot, true);
            let is_cheap = seconds * (self.replicates * search.races.len()) as f64 <= FOR_BASELINE * search.budget;
            (is_first && is_cheap && slot != leader.slot && candidate.shown.is_some()).then_some((baseline, seconds))
        };
        leaders.extend(Vec::from_iter(leaders.iter().filter_map(baseline)));
        let known = self.finalists.len();
        for (finalist, seconds) in leaders {
            if seconds * self.replicates as f64 <= left {
                left -= seconds * self.replicates as f64;
                self.finalists.push(finalist);
            }
        }
        self.finalists.len() > known
    }

    /// Runs the finalists, and leaves the summary and the report in `folder`.
    pub fn confirm(
        &mut self,
        search: &mut Search,
        folder: &Folder,
        options: &Options,
        observe: &mut dyn FnMut(Event),
    ) -> Result<()> {
        let base = search.rules.plan;
        let entries = self.finalists.iter().map(|finalist| finalist.candidate.entry_at(base, finalist.factor));
        let plan = Arc::new(base.with_study(search.contest.study(entries.collect(), self.replicates)?)?);
        let known = self.benchmark.take().map(|earlier| earlier.execution.results.runs).unwrap_or_default();
        // Replicates are interleaved, so a confirmation that costs far more than its trials did can be cut short.
        let own = Options { interrupt: Arc::default(), ..options.clone() };
        let progress = search.progress();
        let watch = |_: Event| {
            let spent = search.account.so_far();
            own.interrupt.fetch_or(options.interrupt.load(SeqCst) || spent > OVERDRAFT * search.budget, SeqCst);
            observe(progress(spent));
        };
        let mut benchmark = Benchmark::of(&plan, Some(folder.path()), search.rules.by, &own, watch)?;
        benchmark.execution.lock = None;
        benchmark.execution.broken.take().map_or(Ok(()), Err)?;
        let outside = plan.runs().iter().filter(|&&run| plan.starts_programs(run));
        let saved = outside
            .filter(|run| !known.contains_key(&run.id))
            .filter_map(|run| benchmark.execution.results.get(run.id));
        if !options.interrupt.load(SeqCst) {
            search.account.charge(&plan, saved.map(|saved| trials::seconds_taken(saved, 1)).sum())?;
        }
        self.benchmark = Some(benchmark);
        Ok(())
    }

    /// The finalists of `race`, each with its row, the best first.
    pub fn rows(&self, race: usize) -> Vec<(&Finalist, &Row)> {
        let of = |benchmark| {
            let Benchmark { comparison, execution, .. }: &Benchmark = benchmark;
            comparison.rankings.iter().flat_map(|ranking| choice::rows(&self.finalists, &execution.results, ranking))
        };
        self.benchmark.iter().flat_map(of).filter(|(finalist, _)| finalist.race == race).collect()
    }

    /// Takes the finalists of `race` out of it unless its choice is confirmed, and says whether it is still open.
    pub fn drop_unconfirmed(&self, search: &mut Search, race: usize) -> bool {
        let rows = self.rows(race);
        let failed = Vec::from_iter(rows.iter().filter(|(_, row)| row.cause.is_some() || row.rank.is_none()));
        let is_open =
            rows.iter().all(|(own, _)| own.is_baseline || failed.iter().any(|(other, _)| other.slot == own.slot));
        for (finalist, _) in failed {
            search.races[race].candidate_mut(finalist.slot).dropped = Some(Dropped::Unconfirmed);
        }
        is_open
    }
}
