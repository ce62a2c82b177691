//! Gives every parameter its prior, its name and its place: coefficients, scales, then groups' intercepts.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::data::{Dataset, Fixed, Selection};
use super::defaults::Defaults;
use super::design::Design;
use super::factor::Grouping;
use super::family::Family;
use super::fit::Fit;
use super::frame::Moments;
use super::prior::Prior;
use super::syntax::number_label;
use crate::formats::table::composed;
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
pub struct GroupParameters {
    pub sd: Slot,
    pub effects: Range<usize>,
}

pub struct ParameterLayout {
    pub parameters: Vec<Parameter>,
    /// The parameters' names, with each intercept of a group in place of its standardised value.
    pub variables: Vec<Parameter>,
    /// For each parameter before the groups' intercepts.
    pub priors: Vec<Prior>,
    /// The free columns are those of the coefficients that are sampled.
    pub selection: Selection,
    pub sigma: Slot,
    /// `df` or `dispersion`.
    pub shape: Slot,
    pub groups: Vec<GroupParameters>,
    pub centered: bool,
    /// The scale of the linear predictor.
    pub scale: f64,
    pub in_force: Vec<InForce>,
    /// Of each free column.
    moments: Vec<Moments>,
    centre: Centre,
}

/// The prior of one parameter, sampled or fixed.
pub struct InForce {
    pub name: String,
    pub prior: Prior,
    is_default: bool,
}

/// What starts are spread around.
enum Centre {
    /// A constant linear predictor, which the intercept carries.
    Level(f64),
    /// A value for each free coefficient, where none is an intercept.
    Coefficients(Vec<f64>),
}

/// The user's priors, and the keys that were looked for.
pub struct Chooser {
    given: BTreeMap<String, Prior>,
    keys: Vec<String>,
}

/// Spaces in a name such as `log(a * b)` need not be typed as R prints them.
fn same_key(a: &str, b: &str) -> bool {
    a == b || a.contains('(') && a.chars().filter(|&next| next != ' ').eq(b.chars().filter(|&next| next != ' '))
}

impl Chooser {
    pub fn new(given: &BTreeMap<String, Prior>) -> Self {
        let given = given.iter().map(|(key, &prior)| (composed(key), prior)).collect();
        Self { given, keys: vec!["intercept".into(), "coefficients".into()] }
    }

    /// The key and prior under the parameter's `name`, else those of its `class`.
    fn find(&mut self, name: &str, class: &str) -> Option<(String, Prior)> {
        self.keys.extend([class, name].map(String::from));
        let by_name = self.given.get_key_value(name).or_else(|| self.given.iter().find(|(key, _)| same_key(key, name)));
        by_name.or_else(|| self.given.get_key_value(class)).map(|(key, &prior)| (key.clone(), prior))
    }

    /// The user's prior for each column's coefficient.
    pub fn coefficients(&mut self, design: &Design) -> Vec<Option<Prior>> {
        let class = |column: usize| if column == 0 && design.intercept { "intercept" } else { "coefficients" };
        design.names.iter().enumerate().map(|(column, name)| Some(self.find(name, class(column))?.1)).collect()
    }

    fn require_all_used(&self) -> Result<()> {
        match self.given.keys().find(|key| !self.keys.iter().any(|known| same_key(key, known))) {
            Some(key) => {
                let known = indexmap::IndexSet::<_>::from_iter(&self.keys);
                Err(Error::unknown("parameter", key, known).at(key).at("priors"))
            }
            None => Ok(()),
        }
    }
}

/// Which columns the `given` priors leave free.
pub fn select(given: &[Option<Prior>]) -> Selection {
    let mut selection = Selection::default();
    for (column, prior) in given.iter().enumerate() {
        match *prior {
            Some(Prior::Fixed(value)) => selection.fixed.push(Fixed { column, value }),
            _ => selection.free.push(column),
        }
    }
    selection
}

impl ParameterLayout {
    pub fn new(data: &Dataset, fit: &Fit, mut chooser: Chooser, defaults: &Defaults, centered: bool) -> Result<Self> {
        let (design, family) = (&data.design, data.family);
        let given = chooser.coefficients(design);
        let selection = select(&given);
        let centre = if design.intercept && selection.free.first() == Some(&0) {
            let fixed = selection.fixed.iter().map(|fixed| fixed.value * data.moments[fixed.column].mean);
            Centre::Level(data.level - fixed.sum::<f64>())
        } else {
            let fitted = |column| fit.least_squares.get(column).copied().unwrap_or(0.0);
            Centre::Coefficients(selection.free.iter().map(fitted).collect())
        };
        let mut layout = Self {
            parameters: Vec::new(),
            variables: Vec::new(),
            priors: Vec::new(),
            moments: selection.free.iter().map(|&column| data.moments[column]).collect(),
            selection,
            sigma: Slot::Fixed(1.0),
            shape: Slot::Fixed(1.0),
            groups: Vec::new(),
            centered,
            scale: if family.is_continuous() { defaults.scale } else { 1.0 },
            in_force: Vec::new(),
            centre,
        };
        for (column, (name, given)) in design.names.iter().zip(given).enumerate() {
            layout.push(name, given, defaults.coefficient(column), f64::NEG_INFINITY);
        }

        let mut positive = |layout: &mut Self, name: &str, class: &str, default: Prior| match chooser.find(name, class)
        {
            Some((key, prior)) if prior.support().upper <= 0.0 => {
                Err(Error::new(format!("`{name}` must be positive, which {prior} rules out")).at(key).at("priors"))
            }
            found => Ok(layout.push(name, found.map(|(_, prior)| prior), default, 0.0)),
        };
        let scale_prior = defaults.standard_deviation();
        if family.is_continuous() {
            layout.sigma = positive(&mut layout, "sigma", "sigma", scale_prior)?;
        }
        if family == Family::StudentT {
            layout.shape = positive(&mut layout, "df", "df", defaults.df())?;
        } else if family == Family::NegativeBinomial {
            layout.shape = positive(&mut layout, "dispersion", "dispersion", defaults.dispersion())?;
        }
        for Grouping { name, .. } in &design.groupings {
            let sd = positive(&mut layout, &format!("sd({name})"), "group_sd", scale_prior)?;
            layout.groups.push(GroupParameters { sd, effects: 0..0 });
        }
        layout.variables = layout.parameters.clone();
        for (Grouping { name, factor, .. }, group) in design.groupings.iter().zip(&mut layout.groups) {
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

        chooser.require_all_used()?;
        layout.check_names()?;
        Ok(layout)
    }

    fn push(&mut self, name: &str, given: Option<Prior>, default: Prior, least: f64) -> Slot {
        let prior = given.unwrap_or(default);
        self.in_force.push(InForce { name: name.into(), prior, is_default: given.is_none() });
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
        let repeated = self.in_force.iter().map(|entry| &entry.name).chain(effects).find(|name| !seen.insert(*name));
        repeated.map_or(Ok(()), |name| {
            let fix = "rename the column, wrap it in `I(...)`, or remove the repeated term";
            Err(Error::new(format!("two parameters would be named `{name}`")).fix(fix).at("formula"))
        })
    }

    pub fn coefficient_priors(&self) -> &[Prior] {
        &self.priors[..self.selection.free.len()]
    }

    /// The priors in force, in one line that leaves out the tail of a long list.
    pub fn describe(&self) -> String {
        const LISTED: usize = 50;
        let coefficients = self.selection.free.len() + self.selection.fixed.len();
        let describe = |InForce { name, prior, is_default }: &InForce| {
            let relation = if matches!(prior, Prior::Fixed(_)) { "=" } else { "~" };
            let label = prior.label(number_label);
            (name.to_string(), format!(" {relation} {label}{}", if *is_default { " by default" } else { "" }))
        };
        let mut parts = Vec::from_iter(self.in_force.iter().map(describe));
        let hidden = coefficients.saturating_sub(LISTED);
        if hidden > 0 {
            let more = (format!("{hidden} more coefficients"), String::new());
            parts.splice(coefficients - hidden..coefficients, [more]);
        }
        let shared = |alike: &[(String, String)]| {
            Vec::from_iter(alike.iter().map(|(name, _)| name.as_str())).join(", ") + &alike[0].1
        };
        format!("Priors: {}.", Vec::from_iter(parts.chunk_by(|a, b| a.1 == b.1).map(shared)).join("; "))
    }

    /// Spreads starts on the data's scale, so that the linear predictor is within a few units of the centre.
    pub fn disperse(&self, random: &mut Random, position: &mut [f64]) {
        position.fill_with(|| 4.0 * random.uniform() - 2.0);
        let spread = self.scale / (self.moments.len() as f64).sqrt();
        let mut shift = 0.0;
        // Backwards, so that the intercept can make up for the predictors' means.
        for (index, free) in position.iter_mut().enumerate().rev() {
            let wanted = match (self.moments.get(index), &self.centre) {
                (Some(_), Centre::Level(level)) if index == 0 => level - shift + *free * self.scale,
                (Some(column), Centre::Level(_)) => *free * spread / column.spread(),
                (Some(column), Centre::Coefficients(centre)) => {
                    centre[index] + *free * spread / column.spread().max(column.mean.hypot(column.sd))
                }
                _ if Some(index) == self.shape.index() => free.exp(),
                _ if index < self.priors.len() => free.exp() * self.scale,
                _ => *free * if self.centered { self.scale } else { 0.5 },
            };
            let support = self.parameters[index].support;
            let inside = [wanted, -wanted, support.lower + wanted.abs()].map(|value| support.unconstrain(value));
            *free = inside.into_iter().find(|free| free.is_finite()).unwrap_or(*free);
            shift += self.moments.get(index).map_or(0.0, |column| column.mean * support.constrain(*free).value);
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
