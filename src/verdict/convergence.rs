//! Judges whether one set of chains has converged, variable by variable.

use super::finding::{Culprit, EssKind, Symptom};
use super::thresholds::*;
use super::{Check, Finding, Trouble, Verdict, superchains};
use crate::diagnostics::Summary;
use crate::draws::Draws;
use crate::math::tails::variance_ratio_beyond;
use crate::measure::movement::{Copies, copies};
use crate::measure::{Variable, constants};

/// What is wrong with `draws`, given one of `summaries` for each variable.
///
/// With `superchains`, the chains are that many equal groups of consecutive chains, judged by nested R-hat.
pub fn convergence(draws: &Draws, summaries: &[Summary], superchains: Option<usize>) -> Vec<Finding> {
    let copies = copies(draws, &Vec::from_iter(summaries.iter().map(|summary| summary.distinct)));
    with_judge(draws, summaries, superchains, |judge| judge.findings(|index| draws.names()[index].clone(), copies))
}

/// The verdict on each variable by itself, under the rules of [`convergence`].
pub fn variable_verdicts(draws: &Draws, summaries: &[Summary], superchains: Option<usize>) -> Vec<Verdict> {
    with_judge(draws, summaries, superchains, |judge| judge.variable_verdicts())
}

fn with_judge<T>(draws: &Draws, summaries: &[Summary], superchains: Option<usize>, ask: impl FnOnce(&Judge) -> T) -> T {
    let measure = |(index, summary): (usize, &Summary)| {
        Variable::summarized(&draws.variable(index), summary.clone(), superchains)
    };
    let variables = Vec::from_iter(summaries.iter().enumerate().map(measure));
    let shape = Shape { chains: draws.chains().len(), length: draws.length(), superchains };
    ask(&Judge::new(variables.iter().collect(), &constants(summaries.iter()), shape, false))
}

/// The size of a set of chains.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub chains: usize,
    pub length: usize,
    pub superchains: Option<usize>,
}

/// One variable's trouble of one kind.
struct Alarm {
    check: Check,
    verdict: Verdict,
    /// Orders alarms of one kind: more is worse.
    size: f64,
    chance: f64,
    symptom: Symptom,
}

pub struct Judge<'a> {
    variables: Vec<&'a Variable>,
    constants: &'a [bool],
    /// Its superchains are only groups that can be compared, and that have chains to compare within them.
    shape: Shape,
    /// Whether the sd ESS is judged, as it is wherever it is ranked on.
    counts_sd: bool,
    /// What a half-chain of a typical variable is worth in independent draws, at most.
    effective_half: f64,
}

impl<'a> Judge<'a> {
    pub fn new(variables: Vec<&'a Variable>, constants: &'a [bool], mut shape: Shape, counts_sd: bool) -> Self {
        let chains = shape.chains;
        shape.superchains =
            shape.superchains.filter(|&count| (2..chains).contains(&count) && chains.is_multiple_of(count));
        let mut sizes =
            Vec::from_iter(variables.iter().map(|variable| variable.summary.least_ess()).filter(|ess| !ess.is_nan()));
        sizes.sort_unstable_by(f64::total_cmp);
        let typical =
            sizes.get(sizes.len() / 2).filter(|&&ess| sizes.len() >= MANY_VARIABLES && ess >= 2.0 * ESS_WANTED);
        let effective_half = typical.map_or(f64::INFINITY, |ess| (ess / (2 * chains) as f64).max(2.0));
        Self { variables, constants, shape, counts_sd, effective_half }
    }

    /// The worst case of each kind of trouble, for variables that each have a `name`.
    pub fn findings(&self, name: impl Fn(usize) -> String, copies: Option<Copies>) -> Vec<Finding> {
        let of_variable = |variable| self.alarms(variable).map(move |alarm| (variable, alarm));
        let mut alarms = Vec::from_iter((0..self.variables.len()).flat_map(of_variable));
        alarms.sort_by(|(_, a), (_, b)| {
            a.check.cmp(&b.check).then(b.verdict.cmp(&a.verdict)).then(b.size.total_cmp(&a.size))
        });
        let finding = |alike: &[(usize, Alarm)]| {
            let (variable, Alarm { check, verdict, symptom, chance, .. }) = alike[0];
            let trouble = Trouble::Variable(Culprit { name: name(variable), others: alike.len() - 1 }, symptom);
            Finding { check, verdict, chance, trouble }
        };
        let mut findings = Vec::from_iter(alarms.chunk_by(|a, b| a.1.check == b.1.check).map(finding));
        if self.is_too_short() {
            findings.push(Finding::certain(
                Check::TooShort,
                Verdict::Fail,
                Trouble::TooShort { draws: self.shape.length },
            ));
        } else if !self.constants.contains(&false) {
            findings.push(Finding::certain(Check::Stuck, Verdict::Fail, Trouble::NothingMoves));
        }
        findings.extend(copies.map(|copies| Finding::certain(Check::Copies, Verdict::Fail, Trouble::Copies(copies))));
        Finding::sort(&mut findings);
        findings
    }

    pub fn variable_verdicts(&self) -> Vec<Verdict> {
        let worst = |variable| self.alarms(variable).map(|alarm| alarm.verdict).max().unwrap_or(Verdict::Pass);
        (0..self.variables.len())
            .map(|variable| if self.is_too_short() { Verdict::Fail } else { worst(variable) })
            .collect()
    }

    fn is_too_short(&self) -> bool {
        self.shape.length < if self.shape.superchains.is_some() { 1 } else { SHORTEST_CHAIN }
    }

    fn alarms(&self, index: usize) -> impl Iterator<Item = Alarm> + use<> {
        let (variable, Shape { chains, length, superchains }) = (self.variables[index], self.shape);
        let failure = |check, symptom| Alarm { check, verdict: Verdict::Fail, size: 0.0, chance: 0.0, symptom };
        let alarms = match variable.non_finite {
            Some(count) => {
                [Some(failure(Check::NonFinite, Symptom::NonFinite { count, draws: chains * length })), None, None]
            }
            None if self.constants[index] || self.is_too_short() => [None, None, None],
            None => {
                let least_surprise = STUCK_SURPRISE + ((chains * self.variables.len()) as f64).ln();
                let stay = variable.stay.filter(|stay| stay.surprise > least_surprise);
                let [rhat, ess] = match superchains {
                    Some(count) => self.by_superchains(variable, count),
                    None => [self.rhat(&variable.summary), self.ess(&variable.summary)],
                };
                [stay.map(|stay| failure(Check::Stuck, Symptom::Stuck { stay, length })), rhat, ess]
            }
        };
        alarms.into_iter().flatten()
    }

    fn rhat(&self, summary: &Summary) -> Option<Alarm> {
        let rhat = Some(summary.mixing().rhat).filter(|&rhat| rhat > RHAT_WANTED)?;
        // Short chains of independent draws also exceed the threshold, by an F distribution. There are two R-hats.
        let (halves, length) = (2.0 * self.shape.chains as f64, (self.shape.length / 2) as f64);
        let effective = self.effective_half.min(length);
        let ratio = effective * (rhat * rhat - 1.0 + 1.0 / length);
        let chance =
            variance_ratio_beyond(ratio, halves - 1.0, halves * (effective - 1.0)) * 2.0 * self.variables.len() as f64;
        let verdict =
            Check::Rhat.verdict_by(chance).min(if rhat > RHAT_FAILING { Verdict::Fail } else { Verdict::Warn });
        (verdict != Verdict::Pass).then_some(Alarm {
            check: Check::Rhat,
            verdict,
            size: rhat,
            chance,
            symptom: Symptom::Rhat(rhat),
        })
    }

    fn ess(&self, summary: &Summary) -> Option<Alarm> {
        let mixing = summary.mixing();
        let sd = (self.counts_sd && summary.has_telling_sd()).then_some((EssKind::Sd, summary.ess_sd));
        let others = [(EssKind::Tail, mixing.ess_tail)].into_iter().chain(sd);
        let (kind, ess) =
            others.fold((EssKind::Bulk, mixing.ess_bulk), |least, other| if other.1 < least.1 { other } else { least });
        // It is undefined here only if the variable moves just in the draws that splitting drops.
        too_few(kind, if ess.is_nan() { 0.0 } else { ess }, ESS_WANTED, ESS_FAILING)
    }

    fn by_superchains(&self, variable: &Variable, count: usize) -> [Option<Alarm>; 2] {
        let Some(nested) = &variable.nested else { return [None, None] };
        let (verdict, expected, chance) =
            superchains::disagreement(nested, count, self.shape.chains / count, self.variables.len());
        let (size, symptom) = (nested.rhat(), Symptom::NestedRhat { found: nested.rhat(), expected });
        let rhat = (verdict != Verdict::Pass).then_some(Alarm { check: Check::Rhat, verdict, size, chance, symptom });
        if self.shape.length >= LONG_CHAIN {
            return [rhat, self.ess(&variable.summary)];
        }
        // This count comes from independent chains, not from autocorrelations, so far fewer make it reliable.
        let effective = superchains::effective_draws(nested, self.shape.chains);
        [rhat, too_few(EssKind::AcrossChains, effective, ESS_WANTED / 4.0, ESS_FAILING / 4.0)]
    }
}

fn too_few(kind: EssKind, ess: f64, wanted: f64, failing: f64) -> Option<Alarm> {
    let verdict = if ess < failing { Verdict::Fail } else { Verdict::Warn };
    (ess < wanted).then_some(Alarm {
        check: Check::Ess,
        verdict,
        size: -ess,
        chance: 0.0,
        symptom: Symptom::LowEss { kind, ess, wanted },
    })
}
