//! The hierarchical model of Rubin (1981), "Estimation in Parallel Randomized Experiments", with its data.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_DIMENSIONS;
use super::quadrature::{Node, Quadrature};
use crate::draws::Columns;
use crate::model::{
    Chain, Component, Context, Density, Description, Inverse, Kernel, Marginal, Model, Parameter, Point, Transition,
    set_by_name,
};
use crate::random::Random;
use crate::support::error::{Error, Result, require_between, require_count};

/// Eight schools: each y is normal around its theta, and the thetas are normal around mu with standard deviation tau.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Whether theta is sampled as it is, which makes a funnel, and not as (theta − mu)/tau.
    pub centered: bool,
    /// The estimated effects.
    pub y: Vec<f64>,
    /// Their standard errors.
    pub sigma: Vec<f64>,
    /// The standard deviation of the normal prior on mu, whose mean is 0.
    pub mu_scale: f64,
    /// The scale of the half-Cauchy prior on tau.
    pub tau_scale: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            centered: false,
            y: vec![28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0],
            sigma: vec![15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0],
            mu_scale: 5.0,
            tau_scale: 5.0,
        }
    }
}

/// The posterior of `mu`, `tau` and `theta`.
#[derive(Debug)]
pub struct EightSchools {
    options: Options,
    parameters: Vec<Parameter>,
    variables: Vec<Parameter>,
    tau: OnceLock<Option<Quadrature>>,
    /// The mean and variance of mu at each of the nodes of `tau`.
    mu_at_nodes: OnceLock<Vec<(f64, f64)>>,
}

/// Checks the options.
pub fn build(options: &Options, context: &mut Context) -> Result<EightSchools> {
    let schools = options.y.len();
    require_count("y", schools, 1, MOST_DIMENSIONS)
        .map_err(|error| error.fix(format!("give 1 to {MOST_DIMENSIONS} effects")))?;
    if options.sigma.len() != schools {
        let problem = format!("there are {} standard errors for {schools} effects", options.sigma.len());
        return Err(Error::new(problem).fix("give one for each value of `y`").at("sigma"));
    }
    for (index, (&y, &sigma)) in options.y.iter().zip(&options.sigma).enumerate() {
        require_between(&format!("y[{index}]"), y, -1e50, 1e50)?;
        require_between(&format!("sigma[{index}]"), sigma, 1e-50, 1e50)?;
    }
    require_between("mu_scale", options.mu_scale, 1e-50, 1e50)?;
    require_between("tau_scale", options.tau_scale, 1e-50, 1e50)?;
    let named =
        |name| [vec![Parameter::real("mu"), Parameter::positive("tau")], Parameter::vector(name, schools)].concat();
    let parameters = named(if options.centered { "theta" } else { "z" });
    context.describe(Description { centered: Some(options.centered), ..Description::default() });
    Ok(EightSchools {
        options: options.clone(),
        parameters,
        variables: named("theta"),
        tau: OnceLock::new(),
        mu_at_nodes: OnceLock::new(),
    })
}

impl EightSchools {
    fn schools(&self) -> impl Iterator<Item = (f64, f64)> {
        self.options.y.iter().zip(&self.options.sigma).map(|(&y, &sigma)| (y, sigma * sigma))
    }

    /// The mean and variance of mu given `tau`.
    fn mu(&self, tau: f64) -> (f64, f64) {
        let add = |(sum, precision): (f64, f64), (y, variance): (f64, f64)| {
            let weight = 1.0 / (variance + tau * tau);
            (sum + weight * y, precision + weight)
        };
        let (sum, precision) = self.schools().fold((0.0, self.options.mu_scale.powi(-2)), add);
        (sum / precision, 1.0 / precision)
    }

    /// The log posterior of `tau` with all else integrated out.
    fn log_marginal(&self, tau: f64) -> f64 {
        let (mu, mu_variance) = self.mu(tau);
        let misfit =
            |(y, variance): (f64, f64)| (y - mu).powi(2) / (variance + tau * tau) + (variance + tau * tau).ln();
        let twice = mu_variance.ln() - (mu / self.options.mu_scale).powi(2) - self.schools().map(misfit).sum::<f64>();
        0.5 * twice - (tau / self.options.tau_scale).powi(2).ln_1p()
    }

    fn tau(&self) -> Option<&Quadrature> {
        let integrate =
            || Quadrature::new(self.parameters[1].support, self.options.sigma[0], |tau| self.log_marginal(tau));
        self.tau.get_or_init(integrate).as_ref()
    }
}

/// The share of its own estimate in a school's theta, given mu and `tau`.
fn own_share(tau: f64, variance: f64) -> f64 {
    tau * tau / (tau * tau + variance)
}

impl Model for EightSchools {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        let schools: Vec<_> = self.schools().map(|(y, variance)| (y, variance.recip())).collect();
        let (mu_precision, tau_spread) = (self.options.mu_scale.powi(-2), self.options.tau_scale.powi(2));
        Box::new(move |position: &[f64], gradient: &mut [f64]| {
            let (mu, tau) = (position[0], position[1]);
            let spread = tau_spread + tau * tau;
            let (mut squares, mut mu_slope, mut tau_slope) =
                (mu * mu * mu_precision, -mu * mu_precision, -2.0 * tau / spread);
            let rows = schools.iter().zip(&position[2..]).zip(&mut gradient[2..]);
            let mut value = -spread.ln();
            if self.options.centered {
                let inverse = tau.recip();
                for ((&(y, precision), theta), slope) in rows {
                    let (pull, z) = ((y - theta) * precision, (theta - mu) * inverse);
                    squares += pull * (y - theta) + z * z;
                    *slope = pull - z * inverse;
                    mu_slope += z * inverse;
                    tau_slope += (z * z - 1.0) * inverse;
                }
                value -= schools.len() as f64 * tau.ln();
            } else {
                for ((&(y, precision), z), slope) in rows {
                    let residual = y - mu - tau * z;
                    let pull = residual * precision;
                    squares += pull * residual + z * z;
                    *slope = pull * tau - z;
                    mu_slope += pull;
                    tau_slope += pull * z;
                }
            }
            gradient[..2].copy_from_slice(&[mu_slope, tau_slope]);
            value - 0.5 * squares
        })
    }

    fn variables(&self) -> Vec<String> {
        self.variables.iter().map(|variable| variable.name.clone()).collect()
    }

    fn derive(&self, parameters: &Columns, variables: &mut Columns, _: Option<&mut Random>) {
        for (index, (to, from)) in variables.iter_mut().zip(parameters.iter()).enumerate() {
            to.copy_from_slice(from);
            if index >= 2 && !self.options.centered {
                let rows = to.iter_mut().zip(parameters.column(0)).zip(parameters.column(1));
                rows.for_each(|((theta, mu), tau)| *theta = mu + tau * *theta);
            }
        }
    }

    fn inverse(&self) -> Option<Inverse<'_>> {
        Some(Inverse::of_first(self.parameters.len(), |mut values| {
            let mut columns = values.iter_mut();
            let (mu, tau) = (columns.next().expect("mu is first"), columns.next().expect("tau is second"));
            for theta in columns.filter(|_| !self.options.centered) {
                theta.iter_mut().zip(&*mu).zip(&*tau).for_each(|((theta, mu), tau)| *theta = (*theta - mu) / tau);
            }
            Ok(values)
        }))
    }

    fn apply_init(&self, init: &Point, parameters: &mut [f64]) -> Result<()> {
        set_by_name(&self.variables, init, parameters)?;
        for index in 2..parameters.len() {
            if !self.options.centered && init.contains_key(&self.variables[index].name) {
                parameters[index] = (parameters[index] - parameters[0]) / parameters[1];
            }
        }
        Ok(())
    }

    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        let quadrature =
            self.tau().ok_or_else(|| Error::new("with so few effects, tau's tail is too heavy to integrate"))?;
        Ok(Box::new(move |chain: &mut Chain| {
            let tau = quadrature.draw(&mut chain.random, |tau| self.log_marginal(tau));
            let (mean, variance) = self.mu(tau);
            let mu = mean + variance.sqrt() * chain.random.normal();
            chain.position[..2].copy_from_slice(&[mu, tau]);
            for ((y, variance), value) in self.schools().zip(&mut chain.position[2..]) {
                let share = own_share(tau, variance);
                let gap = share * (y - mu) + (share * variance).sqrt() * chain.random.normal();
                *value = if self.options.centered { mu + gap } else { gap / tau };
            }
            Transition::MOVED
        }))
    }

    fn marginal(&self, variable: usize) -> Option<Marginal> {
        let quadrature = self.tau()?;
        if variable == 1 {
            return Some(quadrature.marginal());
        }
        let school = variable.checked_sub(2).map(|index| (self.options.y[index], self.options.sigma[index].powi(2)));
        let mus = self.mu_at_nodes.get_or_init(|| quadrature.nodes.iter().map(|node| self.mu(node.value)).collect());
        let component = |(&Node { value: tau, weight }, &(mu, mu_variance)): (&Node, &(f64, f64))| {
            let (mean, variance) = school.map_or((mu, mu_variance), |(y, variance)| {
                let share = own_share(tau, variance);
                (mu + share * (y - mu), share * variance + (1.0 - share).powi(2) * mu_variance)
            });
            Component { weight, mean, sd: variance.sqrt() }
        };
        Some(Marginal::Normals(quadrature.nodes.iter().zip(mus).map(component).collect()))
    }

    fn data(&self) -> String {
        serde_json::json!({ "J": self.options.y.len(), "y": self.options.y, "sigma": self.options.sigma }).to_string()
    }
}
