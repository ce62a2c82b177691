//! Finds each model's best setting within a budget of CPU time.
//!
//! A search runs trials on seeds of its own. Its choice is then run as an ordinary study, so the figures that are
//! reported are not flattered by having been picked.

mod candidate;
mod choice;
mod contest;
mod field;
mod race;
mod search;
mod space;
mod surrogate;
mod trials;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

pub use choice::{Baseline, Choice, Tuned};
pub use contest::Contest;
pub use field::Tool;

use crate::benchmark::Benchmark;
use crate::ranking::Metric;
use crate::run::{Event, Options};
use crate::sampler::Recording;
use crate::store::Folder;
use crate::study::Entry;
use crate::support::error::{Error, Result, require_positive};
use crate::support::files::Scratch;
use candidate::Dropped;
use choice::Finalist;
use race::Rules;
use search::Search;
use trials::{Account, Trials};

/// By this factor the budget may be overdrawn, to confirm a second choice where the first does not pass.
const OVERDRAFT: f64 = 1.15;
/// The share of the budget that may go to running the baseline beside the choice.
const FOR_BASELINE: f64 = 0.08;

/// Searches for the setting that passes with the highest efficiency `by` one measure, on each posterior of `contest`,
/// within a `budget` of this process's CPU seconds and those of the programs that it runs.
///
/// With a `folder`, a search that was stopped there is continued, and the confirming study is left there with its report.
/// Of `options`, the threads, the memory and the interrupt count.
pub fn tune(
    contest: &Contest,
    folder: Option<&Path>,
    budget: f64,
    by: Metric,
    options: &Options,
    mut observe: impl FnMut(Event),
) -> Result<Tuned> {
    require_positive("budget", budget)?;
    let (plan, temporary) = (&contest.plan, std::env::temp_dir());
    let Options { threads, memory, .. } = *options;
    let options = Options { threads, memory, interrupt: options.interrupt.clone(), ..Options::default() };
    plan.require_memory(memory, Recording::default())?;
    let scratch = folder.is_none().then(|| Scratch::new(&temporary)).transpose();
    let scratch = scratch.map_err(|cause| Error::unsaved("write to", &temporary, cause))?;
    let folder = Folder::create(folder.or(scratch.as_ref().map(Scratch::path)).expect("there is one or the other"))?;

    let account = Account::open(&folder);
    let fits = |run| plan.memory(run, 1, Recording::default()) <= memory;
    let accepts = |entry: &Entry| contest.study(vec![entry.clone()], 1).is_ok();
    let (posteriors, races): (Vec<_>, Vec<_>) = contest.races()?.into_iter().unzip();
    let rules = Rules { plan, by, fits: &fits, accepts: &accepts };
    let mut search = Search { contest, rules, races, account, budget, slowness: 1.5 };
    let mut finals = Finals::default();
    let mut open = Vec::from_iter(0..posteriors.len());
    while !open.is_empty() {
        let Some(mut trials) = Trials::open(&folder, &options, &mut observe)? else { break };
        let searched = search.run(&open, &mut trials, &mut observe);
        trials.close().and(searched)?;
        if options.interrupt.load(SeqCst) || !finals.admit(&search, &open) {
            break;
        }
        finals.confirm(&mut search, &folder, &options, &mut observe)?;
        open.retain(|&race| finals.drop_unconfirmed(&mut search, race));
    }

    let interrupted = options.interrupt.load(SeqCst);
    let of_models = plan.manifest.posterior_of_each_model();
    let choice = |(at, posterior): (usize, usize)| {
        let forms = Vec::from_iter(plan.manifest.models.iter().zip(&of_models).filter(|(_, own)| **own == posterior));
        let name = forms[0].0.posterior.clone().unwrap_or_else(|| forms[0].0.label.clone());
        Choice::new(contest, name, forms.len(), &search.races[at], &finals.rows(at))
    };
    let models = posteriors.into_iter().enumerate().filter(|_| !interrupted).map(choice).collect();
    Ok(Tuned { cpu_seconds: search.account.so_far(), budget, by, interrupted, models })
}

/// The study that confirms the choices on fresh seeds.
#[derive(Default)]
struct Finals {
    finalists: Vec<Finalist>,
    replicates: usize,
    benchmark: Option<Benchmark>,
}

impl Finals {
    /// Adds the leaders of the `open` races, as far as the budget allows, and says whether there are any.
    fn admit(&mut self, search: &Search, open: &[usize]) -> bool {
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

    fn confirm(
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
        let watch = |_: Event| {
            let spent = search.account.so_far();
            own.interrupt.fetch_or(options.interrupt.load(SeqCst) || spent > OVERDRAFT * search.budget, SeqCst);
            observe(search.progress(spent));
        };
        let mut benchmark = Benchmark::of(&plan, Some(folder.path()), search.rules.by, &own, watch)?;
        benchmark.execution.lock = None;
        benchmark.execution.broken.take().map_or(Ok(()), Err)?;
        let outside = plan.runs().iter().filter(|run| plan.study.settings[run.setting].sampler.is_outside());
        let saved = outside
            .filter(|run| !known.contains_key(&run.id))
            .filter_map(|run| benchmark.execution.results.get(run.id));
        if !options.interrupt.load(SeqCst) {
            search.account.charge(&plan, saved.map(|saved| trials::seconds_taken(saved, 1)).sum())?;
        }
        self.benchmark = Some(benchmark);
        Ok(())
    }

    fn rows(&self, race: usize) -> Vec<(&Finalist, &crate::ranking::Row)> {
        let of = |benchmark| {
            let Benchmark { comparison, execution, .. }: &Benchmark = benchmark;
            comparison.rankings.iter().flat_map(|ranking| choice::rows(&self.finalists, &execution.results, ranking))
        };
        self.benchmark.iter().flat_map(of).filter(|(finalist, _)| finalist.race == race).collect()
    }

    /// Takes the finalists of `race` out of it unless its choice is confirmed, and says whether it is still open.
    fn drop_unconfirmed(&self, search: &mut Search, race: usize) -> bool {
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
