//! Finds each model's best setting within a budget of CPU time.
//!
//! A search runs trials on seeds of its own. Its choice is then run as an ordinary study, so the figures that are
//! reported are not flattered by having been picked.

mod candidate;
mod choice;
mod contest;
mod field;
mod finals;
mod race;
mod search;
mod space;
mod surrogate;
mod trials;

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

pub use choice::{Baseline, Choice, Tuned};
pub use contest::Contest;
pub use field::Tool;

use crate::benchmark::folder_or_scratch;
use crate::ranking::Metric;
use crate::run::{Event, Options};
use crate::sampler::Recording;
use crate::store::Folder;
use crate::study::Entry;
use crate::support::error::{Result, require_positive};
use finals::Finals;
use race::Rules;
use search::Search;
use trials::{Account, Trials};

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
    let plan = &contest.plan;
    let Options { threads, memory, .. } = *options;
    let options = Options { threads, memory, interrupt: options.interrupt.clone(), ..Options::default() };
    plan.require_memory(memory, Recording::default())?;
    let (path, _scratch) = folder_or_scratch(folder)?;
    let folder = Folder::create(&path)?;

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
