//! Gives every parameter its prior, its name and its place: coefficients, scales, then groups' intercepts.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::design::{Design, Factor};
use super::family::Family;
use super::frame::mean_and_sd;
use super::prior::Prior;
use super::syntax::number_label;
use crate::model::{Parameter, Point, set_by_name};
use crate::random::Random;
use crate::support::error::{Error, Result};

/// Where a scale or shape is found.
#[derive(Debug, Clone, Copy)]
pub enum Slot {
    Fixed(f64),
    Free(usize),
}

impl Slot {
    #[inline]
    pub fn get(self, parameters: &[f64]) -> f64 {
        match self {
            Self::Fixed(value) => value,
            Self::Free(index) => parameters[index],
        }
    }

    #[inline]
    pub fn index(self) -> Option<usize> {
        if let Self::Free(index) = self { Some(index) } else { None }
    }

    #[inline]
    pub fn add(self, gradient: &mut [f64], slope: f64) {
        self.index().into_iter().for_each(|index| gradient[index] += slope);
    }
}

/// One grouping's parameters.
pub struct Group {
    pub sd: Slot,
    pub effects: Range<usize>,
    /// The number of rows in each group.
    pub sizes: Vec<f64>,
}

pub struct Layout {
    pub parameters: Vec<Parameter>,
    /// The parameters' names, with each intercept of a group in place of its standardised value.
    pub variables: Vec<Parameter>,
    /// For each parameter before the groups' intercepts.
    pub priors: Vec<Prior>,
    /// The design's column for each coefficient that is sampled.
    pub free_columns: Vec<usize>,
    pub fixed_columns: Vec<(usize, f64)>,
    pub sigma: Slot,
    /// `df` or `dispersion`.
    pub shape: Slot,
    pub groups: Vec<Group>,
    pub centered: bool,
    /// The scale of the linear predictor.
    pub scale: f64,
    /// Each prior in force: the parameter's name, the prior, and whether it is a default.
    pub in_force: Vec<(String, Prior, bool)>,
    /// The mean and standard deviation of each free column.
    moments: Vec<(f64, f64)>,
}

/// The user's priors, and the keys that were looked for.
struct Chooser<'a> {
    given: &'a BTreeMap<String, Prior>,
    keys: Vec<String>,
    in_force: Vec<(String, Prior, bool)>,
}

/// Spaces in a name such as `log(a * b)` need not be typed as R prints them.
fn same_key(a: &str, b: &str) -> bool {
    a == b || a.contains('(') && a.chars().filter(|&next| next != ' ').eq(b.chars().filter(|&next| next != ' '))
}

impl Chooser<'_> {
    /// The prior under the parameter's `name`, else that of its `class`, else the `default`; and its key.
    fn choose(&mut self, name: &str, class: &str, default: Prior) -> (Prior, String) {
        self.keys.extend([class, name].map(String::from));
        let by_name = self.given.get_key_value(name).or_else(|| self.given.iter().find(|(key, _)| same_key(key, name)));
        let found = by_name.or_else(|| self.given.get_key_value(class));
        let (key, prior) = found.map_or((name, default), |(key, prior)| (key, *prior));
        self.in_force.push((name.into(), prior, found.is_none()));
        (prior, key.into())
    }
}

impl Layout {
    pub fn new(design: &Design, family: Family, priors: &BTreeMap<String, Prior>, centered: bool) -> Result<Self> {
        let spread = |(mean, sd): (f64, f64)| [sd, mean.abs()].into_iter().find(|&size| size > 0.0).unwrap_or(1.0);
        let scale = if family.is_continuous() { spread(mean_and_sd(&design.response)) } else { 1.0 };
        let mut chooser =
            Chooser { given: priors, keys: vec!["intercept".into(), "coefficients".into()], in_force: Vec::new() };
        let mut layout = Self {
            parameters: Vec::new(),
            variables: Vec::new(),
            priors: Vec::new(),
            free_columns: Vec::new(),
            fixed_columns: Vec::new(),
            sigma: Slot::Fixed(1.0),
            shape: Slot::Fixed(1.0),
            groups: Vec::new(),
            centered,
            scale,
            in_force: Vec::new(),
            moments: Vec::new(),
        };
        for (index, (name, column)) in design.names.iter().zip(&design.columns).enumerate() {
            let moments = mean_and_sd(column);
            let (class, default) = match index {
                0 if design.intercept => ("intercept", Prior::Flat),
                _ => ("coefficients", Prior::Normal(0.0, 2.5 * scale / spread(moments))),
            };
            match layout.push(name, chooser.choose(name, class, default).0, f64::NEG_INFINITY) {
                Slot::Fixed(value) => layout.fixed_columns.push((index, value)),
                Slot::Free(_) => {
                    layout.free_columns.push(index);
                    layout.moments.push(moments);
                }
            }
        }

        let mut positive = |layout: &mut Self, name: &str, class: &str, default: Prior| {
            let (prior, key) = chooser.choose(name, class, default);
            if prior.support().upper <= 0.0 {
                return Err(Error::new(format!("`{name}` must be positive, which {prior} rules out"))
                    .at(key)
                    .at("priors"));
            }
            Ok(layout.push(name, prior, 0.0))
        };
        let scale_prior = Prior::Exponential(1.0 / scale);
        if family.is_continuous() {
            layout.sigma = positive(&mut layout, "sigma", "sigma", scale_prior)?;
        }
        if family == Family::StudentT {
            layout.shape = positive(&mut layout, "df", "df", Prior::Gamma(2.0, 0.1))?;
        } else if family == Family::NegativeBinomial {
            layout.shape = positive(&mut layout, "dispersion", "dispersion", Prior::Exponential(1.0))?;
        }
        for (name, factor) in &design.groupings {
            let sd = positive(&mut layout, &format!("sd({name})"), "group_sd", scale_prior)?;
            layout.groups.push(Group { sd, effects: 0..0, sizes: Factor::sizes(&factor.codes, factor.levels.len()) });
        }
        layout.variables = layout.parameters.clone();
        for ((name, factor), group) in design.groupings.iter().zip(&mut layout.groups) {
            group.effects = layout.parameters.len()..layout.parameters.len() + factor.levels.len();
            for variable in factor.levels.iter().map(|level| format!("{name}[{level}]")) {
                layout.parameters.push(Parameter::real(if centered {
                    variable.clone()
                } else {
                    format!("z_{variable}")
                }));
                layout.variables.push(Parameter::real(variable));
            }
        }

        if let Some(key) = priors.keys().find(|key| !chooser.keys.iter().any(|known| same_key(key, known))) {
            let known = indexmap::IndexSet::<_>::from_iter(&chooser.keys);
            return Err(Error::unknown("parameter", key, known).at(key).at("priors"));
        }
        layout.in_force = chooser.in_force;
        layout.check_names()?;
        Ok(layout)
    }

    fn push(&mut self, name: &str, prior: Prior, least: f64) -> Slot {
        if let Prior::Fixed(value) = prior {
            return Slot::Fixed(value);
        }
        self.parameters.push(Parameter::bounded(name, prior.support().lower.max(least), prior.support().upper));
        self.priors.push(prior);
        Slot::Free(self.priors.len() - 1)
    }

    fn check_names(&self) -> Result<()> {
        if self.parameters.is_empty() {
            return Err(Error::new("there is no parameter left to sample")
                .fix("add a term, or hold fewer fixed")
                .at("priors"));
        }
        let mut seen = HashSet::new();
        let effects = self.variables[self.priors.len()..].iter().map(|variable| &variable.name);
        let repeated = self.in_force.iter().map(|entry| &entry.0).chain(effects).find(|name| !seen.insert(*name));
        repeated.map_or(Ok(()), |name| {
            let fix = "rename the column, wrap it in `I(...)`, or remove the repeated term";
            Err(Error::new(format!("two parameters would be named `{name}`")).fix(fix).at("formula"))
        })
    }

    pub fn coefficient_priors(&self) -> &[Prior] {
        &self.priors[..self.free_columns.len()]
    }

    /// The priors in force, in one line that leaves out the tail of a long list.
    pub fn describe(&self) -> String {
        const LISTED: usize = 50;
        let coefficients = self.free_columns.len() + self.fixed_columns.len();
        let describe = |(name, prior, is_default): &(String, Prior, bool)| {
            let rounded =
                |value: f64| if *is_default { format!("{value:.3e}").parse().unwrap_or(value) } else { value };
            let relation = if matches!(prior, Prior::Fixed(_)) { "=" } else { "~" };
            let label = prior.label(|value| number_label(rounded(value)));
            format!("{name} {relation} {label}{}", if *is_default { " by default" } else { "" })
        };
        let mut parts: Vec<String> = self.in_force.iter().map(describe).collect();
        let hidden = coefficients.saturating_sub(LISTED);
        if hidden > 0 {
            parts.splice(coefficients - hidden..coefficients, [format!("{hidden} more coefficients")]);
        }
        format!("Priors: {}.", parts.join("; "))
    }

    /// Spreads starts on the data's scale, so that the linear predictor is within a few units of `level`.
    pub fn disperse(&self, level: Option<f64>, random: &mut Random, position: &mut [f64]) {
        position.fill_with(|| 4.0 * random.uniform() - 2.0);
        let spread = self.scale / (self.moments.len() as f64).sqrt();
        let mut shift = 0.0;
        // Backwards, so that the intercept can make up for the predictors' means.
        for (index, free) in position.iter_mut().enumerate().rev() {
            let wanted = match (self.moments.get(index), level) {
                (Some(_), Some(level)) if index == 0 => level - shift + *free * self.scale,
                (Some(&(mean, sd)), _) => {
                    *free * spread / if level.is_some() && sd > 0.0 { sd } else { mean.hypot(sd) }
                }
                _ if Some(index) == self.shape.index() => free.exp(),
                _ if index < self.priors.len() => free.exp() * self.scale,
                _ => *free * if self.centered { self.scale } else { 0.5 },
            };
            let support = self.parameters[index].support;
            let inside = [wanted, -wanted, support.lower + wanted.abs()].map(|value| support.unconstrain(value));
            *free = inside.into_iter().find(|free| free.is_finite()).unwrap_or(*free);
            shift += self.moments.get(index).map_or(0.0, |(mean, _)| mean * support.constrain(*free).value);
        }
    }

    pub fn apply_init(&self, init: &Point, parameters: &mut [f64]) -> Result<()> {
        set_by_name(&self.variables, init, parameters)?;
        for group in self.groups.iter().filter(|_| !self.centered) {
            let sd = group.sd.get(parameters);
            let given = group.effects.clone().filter(|&index| init.contains_key(&self.variables[index].name));
            given.for_each(|index| parameters[index] /= sd);
        }
        Ok(())
    }
}
