//! The settings to race where a study gives none, and how other tools spell them.

use serde_json::{Value, json};

use crate::sampler::Lengths;

/// A program whose own sampler is to be tuned. The search is over settings of `nuts` that do what it can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    /// CmdStan's command line.
    Cmdstan,
    /// The R interface to CmdStan.
    Cmdstanr,
    /// The Python interface to CmdStan.
    Cmdstanpy,
    /// R's brms, with either backend.
    Brms,
    /// PyMC's own NUTS.
    Pymc,
    /// nutpie.
    Nutpie,
    /// NumPyro's NUTS.
    Numpyro,
}

/// The sampler entries to race for `tool`, or for use here. The first value of each sweep is the default.
pub fn field(tool: Option<Tool>) -> Value {
    let target_accept = json!({ "sweep": [0.8, 0.6, 0.7, 0.9, 0.95, 0.99] });
    let metric = |metrics: &[&str]| json!({ "sweep": metrics });
    match tool {
        None => json!([
            { "kind": "auto" },
            { "kind": "nuts", "metric": metric(&["low_rank", "diag", "dense"]), "target_accept": target_accept },
            { "kind": "gibbs" },
            { "kind": "mams", "metric": metric(&["low_rank", "diag"]) },
            { "kind": "walnuts", "metric": metric(&["low_rank", "diag"]) },
            {
                "kind": "hmc", "metric": metric(&["low_rank", "diag"]), "steps": { "sweep": [4, 2, 8, 16, 32] },
                "target_accept": { "sweep": [0.8, 0.65, 0.9, 0.97] },
            },
            { "kind": "mala", "metric": metric(&["low_rank", "diag"]), "target_accept": { "sweep": [0.574, 0.75] } },
            {
                "kind": "adaptive_metropolis", "metric": metric(&["dense", "diag"]),
                "target_accept": { "sweep": [0.234, 0.35] },
            },
            { "kind": "slice" },
            { "kind": "metropolis", "scale": { "sweep": [1, 0.01, 0.03, 0.1, 0.3, 3, 10] } },
        ]),
        Some(Tool::Nutpie) => json!([
            { "kind": "nuts", "careful": false, "metric": metric(&["diag", "low_rank"]), "target_accept": target_accept },
        ]),
        Some(_) => json!([
            { "kind": "nuts", "adaptation": "stan", "metric": metric(&["diag", "dense"]), "target_accept": target_accept },
        ]),
    }
}

impl Tool {
    /// Every tool.
    pub const ALL: [Self; 7] =
        [Self::Cmdstan, Self::Cmdstanr, Self::Cmdstanpy, Self::Brms, Self::Pymc, Self::Nutpie, Self::Numpyro];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cmdstan => "cmdstan",
            Self::Cmdstanr => "cmdstanr",
            Self::Cmdstanpy => "cmdstanpy",
            Self::Brms => "brms",
            Self::Pymc => "pymc",
            Self::Nutpie => "nutpie",
            Self::Numpyro => "numpyro",
        }
    }

    /// The call that runs so many `chains` of a setting of its [`field`], with these `values` and `lengths`.
    pub(super) fn call(self, values: &Value, chains: usize, lengths: Lengths) -> String {
        // Thinning only saved this program's diagnostics some work.
        let (warmup, draws) = (lengths.warmup(), lengths.draws * lengths.thin);
        let (accept, depth, is_diagonal) = (&values["target_accept"], &values["max_depth"], values["metric"] == "diag");
        let metric = if is_diagonal { "diag_e" } else { "dense_e" };
        let is_full = if is_diagonal { "False" } else { "True" };
        match self {
            Self::Cmdstan => format!(
                "sample num_chains={chains} num_warmup={warmup} num_samples={draws} adapt delta={accept} \
                 algorithm=hmc metric={metric} engine=nuts max_depth={depth}"
            ),
            Self::Cmdstanr => format!(
                "model$sample(data = data, chains = {chains}, iter_warmup = {warmup}, iter_sampling = {draws}, \
                 adapt_delta = {accept}, max_treedepth = {depth}, metric = \"{metric}\")"
            ),
            Self::Cmdstanpy => format!(
                "model.sample(data=data, chains={chains}, iter_warmup={warmup}, iter_sampling={draws}, \
                 adapt_delta={accept}, max_treedepth={depth}, metric=\"{metric}\")"
            ),
            Self::Brms => format!(
                "brm(formula, data, chains = {chains}, warmup = {warmup}, iter = {}, \
                 control = list(adapt_delta = {accept}, max_treedepth = {depth}, metric = \"{metric}\"))",
                warmup + draws
            ),
            Self::Pymc => format!(
                "pm.sample(chains={chains}, tune={warmup}, draws={draws}, init=\"jitter+adapt_{}\", \
                 nuts={{\"target_accept\": {accept}, \"max_treedepth\": {depth}}})",
                if is_diagonal { "diag" } else { "full" }
            ),
            Self::Nutpie => format!(
                "nutpie.sample(compiled, chains={chains}, tune={warmup}, draws={draws}, target_accept={accept}, \
                 maxdepth={depth}, low_rank_modified_mass_matrix={is_full})"
            ),
            Self::Numpyro => format!(
                "MCMC(NUTS(model, target_accept_prob={accept}, max_tree_depth={depth}, dense_mass={is_full}), \
                 num_chains={chains}, num_warmup={warmup}, num_samples={draws})"
            ),
        }
    }
}
