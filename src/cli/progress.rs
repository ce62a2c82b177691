//! Progress on stderr: bars on a terminal, and a plain line now and then anywhere else.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::output::tell;
use crate::run::Event;
use crate::support::text::{counted, duration, printable};

const STEPS: f64 = 1e4;
const MOST_RUNS_SHOWN: usize = 8;

pub struct Progress {
    name: String,
    /// What is being counted.
    runs: &'static str,
    threads: usize,
    started: Instant,
    next_line: Duration,
    /// The study's bar, then one for each run under way.
    bars: Option<(MultiProgress, Vec<ProgressBar>)>,
}

impl Progress {
    pub fn new(name: &str, threads: usize) -> Self {
        let bars = std::io::stderr().is_terminal().then(MultiProgress::new).filter(|bars| !bars.is_hidden());
        Self {
            name: name.into(),
            runs: "runs",
            threads,
            started: Instant::now(),
            next_line: Duration::from_secs(2),
            bars: bars.map(|bars| (bars, Vec::new())),
        }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Waiting => tell("waiting for another process that is using the results folder"),
            Event::Piloting => self.runs = "pilot runs",
            Event::Started { total: 0 } => {}
            Event::Started { total } => {
                (self.runs, self.started) = ("runs", Instant::now());
                tell(&format!("{}: {} on {}", self.name, counted(total, "run"), counted(self.threads, "thread")));
            }
            Event::Progress { done, total, running } => self.update(done, total, running),
            Event::Tuning { spent, budget, trials } => {
                let status =
                    format!("{} of {} spent, {} done", duration(spent), duration(budget), counted(trials, "trial"));
                self.draw(status, (spent / budget).min(1.0), &[]);
            }
        }
    }

    fn update(&mut self, done: usize, total: usize, running: &[(String, f64)]) {
        // Replicates are interleaved, so the runs so far are a fair sample of those to come.
        let share = ((done as f64 + running.iter().map(|(_, share)| share).sum::<f64>()) / total as f64).min(1.0);
        let elapsed = self.started.elapsed();
        let left = (elapsed.as_secs_f64() * (1.0 - share) / share).ceil();
        let left = match left {
            _ if elapsed.as_secs() < 1 || !left.is_finite() => String::new(),
            ..120.0 => format!(", about {left} s left"),
            _ => format!(", about {} left", duration(left)),
        };
        self.draw(format!("{done}/{total} {} done{left}", self.runs), share, running);
    }

    fn draw(&mut self, status: String, share: f64, running: &[(String, f64)]) {
        let elapsed = self.started.elapsed();
        let Some((all, bars)) = &mut self.bars else {
            if elapsed >= self.next_line {
                tell(&status);
                self.next_line = elapsed + (elapsed / 2).clamp(Duration::from_secs(2), Duration::from_secs(300));
            }
            return;
        };
        let mut lines = running.iter().cloned();
        for index in 0..=self.threads.min(MOST_RUNS_SHOWN) {
            if index == bars.len() {
                let template = if index == 0 { "{bar:24.cyan} {wide_msg}" } else { "{bar:24.dim} {wide_msg:.dim}" };
                let style = ProgressStyle::with_template(template).expect("the template is valid");
                bars.push(all.add(ProgressBar::new(STEPS as u64).with_style(style)));
            }
            let (message, share) = if index == 0 { (status.clone(), share) } else { lines.next().unwrap_or_default() };
            bars[index].set_position((share * STEPS) as u64);
            bars[index].set_message(printable(&message).into_owned());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bars.iter().flat_map(|(_, bars)| bars).for_each(ProgressBar::finish_and_clear);
    }
}
