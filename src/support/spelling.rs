//! What Stan, brms, PyMC, NumPyro, JAGS and R call the things that have other names here.

/// Each of our names with the others' spellings of it, in lower case and without `_` or `.`.
const SPELLINGS: [(&str, &str); 33] = [
    // Keys
    ("target_accept", "adaptdelta delta targetacceptprob targetacceptance"),
    ("max_depth", "maxtreedepth treedepth"),
    ("warmup", "numwarmup iterwarmup nwarmup tune numtune burnin nburnin burn nadapt"),
    ("draws", "numsamples itersampling nsamples samples sample ndraws numdraws"),
    ("iterations", "iter niter"),
    ("chains", "numchains nchains nchain"),
    ("thin", "thinning nthin"),
    ("seed", "randomseed rngseed rngkey"),
    ("step_size", "stepsize epsilon"),
    ("steps", "numsteps nsteps nleapfrog numintegrationsteps"),
    ("metric", "densemass massmatrix"),
    ("init", "inits initvals initparams initialvalues start"),
    ("program", "file stanfile"),
    // Kinds and metrics
    ("regression", "lm glm lmer glmer brm stanglm stanglmer"),
    ("metropolis", "mh rwm rwmh randomwalk metropolishastings"),
    ("unit", "unite identity"),
    ("diag", "diage diagonal"),
    ("dense", "densee full"),
    // Families
    ("gaussian", "normal"),
    ("student_t", "student studentt t"),
    ("bernoulli", "logistic logit binary"),
    (
        "negative_binomial",
        "negbinomial negbinomial2 negativebinomial negativebinomial2 negbin negbinom nbinom nbinom2 nb",
    ),
    // Parameters
    ("intercept", "bintercept priorintercept"),
    ("coefficients", "b beta slopes common"),
    ("group_sd", "sd tau groupspecific"),
    ("df", "nu"),
    ("dispersion", "shape phi theta alpha size concentration reciprocaldispersion"),
    // Distributions and functions
    ("normal", "gaussian halfnormal n"),
    ("cauchy", "halfcauchy"),
    ("inv_gamma", "inversegamma"),
    ("flat", "halfflat improperuniform"),
    ("log", "ln"),
    ("factor", "c categorical"),
];

/// Arguments of other tools' regressions that have no counterpart.
const REGRESSION_ARGUMENTS: [&str; 6] = ["weights", "weight", "link", "autocor", "knots", "nl"];

/// Where to go for a regression that our formulas cannot express.
pub const RICHER_MODELS: &str = "write the model in brms and run its Stan code as a `stan` model, \
    or in Bambi and `diagnose` its draws (see \"Richer models\" in docs/models.md)";

/// The one of the `known` names that another tool calls `name`. A known name may carry its arguments.
pub fn translate<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = name.to_lowercase().replace(['_', '.', '-', ' '], "");
    let mut meanings = SPELLINGS.iter().filter(|(_, theirs)| theirs.split(' ').any(|spelling| spelling == plain));
    meanings.find_map(|(ours, _)| known.iter().copied().find(|known| known.split('(').next() == Some(ours)))
}

/// Whether `name` asks a regression, whose keys are the `known` ones, for something that it lacks.
pub fn is_beyond_regression(name: &str, known: &[&str]) -> bool {
    REGRESSION_ARGUMENTS.contains(&name) && known.contains(&"formula") && known.contains(&"family")
}
