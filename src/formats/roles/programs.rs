//! The one table of the columns that programs write beside a model's variables.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::formats::trace::TraceColumn;

/// What a column is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Chain,
    Walker,
    Counter,
    Weight,
    LogWeight,
    Recorded(TraceColumn),
    /// The log density of an approximation, made by this method.
    Approximate(&'static str),
    /// The program's own, and not judged.
    Other,
}

/// What shows that a column with the name has the role.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    /// No variable can have the name.
    Reserved,
    /// The values fit the role.
    Values,
    /// The file has a flag of the program's, or a quorum of its columns.
    Company,
    /// The file puts it in ArviZ's `sample_stats`.
    Group,
}

struct Program {
    name: &'static str,
    quorum: usize,
    /// Names are separated by spaces, and matched in any case.
    columns: &'static [(Proof, Role, &'static str)],
}

/// Where several columns could have one role, the earlier here wins.
const PROGRAMS: &[Program] = {
    use Proof::*;
    use Role::*;
    use TraceColumn::*;
    const fn reserved(statistic: TraceColumn) -> (Proof, Role, &'static str) {
        (Reserved, Recorded(statistic), statistic.column())
    }
    &[
        Program {
            name: "posterior",
            quorum: 1,
            columns: &[
                (Reserved, Chain, ".chain"),
                (Reserved, Counter, ".iteration .draw"),
                (Reserved, LogWeight, ".log_weight"),
            ],
        },
        // With CmdStanPy's labels, and the two flags that our own files add.
        Program {
            name: "Stan",
            quorum: 1,
            columns: &[
                (Reserved, Chain, "chain__"),
                (Reserved, Counter, "iter__ draw__"),
                reserved(LogDensity),
                reserved(Acceptance),
                reserved(StepSize),
                reserved(TreeDepth),
                reserved(Leapfrogs),
                reserved(Divergent),
                reserved(Energy),
                reserved(Saturated),
                reserved(Warmup),
                (Reserved, Approximate("variational"), "log_g__"),
                (Reserved, Approximate("laplace"), "log_q__"),
                (Reserved, Approximate("variational or pathfinder"), "lp_approx__"),
                (Reserved, Other, "log_p__ path__ int_time__"),
            ],
        },
        Program { name: "coda", quorum: 1, columns: &[(Values, Chain, "chain"), (Values, Counter, "iter")] },
        Program {
            name: "Turing",
            quorum: 3,
            columns: &[
                (Values, Counter, "iteration"),
                (Values, Recorded(Divergent), "numerical_error"),
                (Company, Recorded(Energy), "hamiltonian_energy"),
                (Company, Recorded(TreeDepth), "tree_depth"),
                (Company, Recorded(Leapfrogs), "n_steps"),
                (Company, Recorded(StepSize), "step_size"),
                (Company, Recorded(Acceptance), "acceptance_rate"),
                (Company, Other, "lp log_density logjoint logprior loglikelihood is_accept is_adapt nom_step_size"),
                (Company, Other, "hamiltonian_energy_error max_hamiltonian_energy_error"),
            ],
        },
        // With the names that PyMC and nutpie have before ArviZ renames them.
        Program {
            name: "ArviZ",
            quorum: 3,
            columns: &[
                (Values, Counter, "draw"),
                (Values, Recorded(Divergent), "diverging divergent"),
                (Company, Recorded(Energy), "energy"),
                (Company, Recorded(TreeDepth), "tree_depth"),
                (Company, Recorded(Leapfrogs), "n_steps tree_size"),
                (Company, Recorded(StepSize), "step_size"),
                (Company, Recorded(Acceptance), "acceptance_rate mean_tree_accept"),
                (Company, Recorded(Saturated), "reached_max_treedepth maxdepth_reached"),
                (Company, Recorded(Warmup), "tune tuning in_warmup"),
                (Company, Other, "lp model_logp divergences energy_error max_energy_error step_size_bar"),
                (Company, Other, "index_in_trajectory largest_eigval smallest_eigval"),
                (Company, Other, "process_time_diff perf_counter_diff perf_counter_start"),
                (Group, Recorded(TreeDepth), "depth"),
            ],
        },
        Program {
            name: "NumPyro",
            quorum: 3,
            columns: &[
                (Values, Recorded(Divergent), "diverging"),
                (Company, Recorded(Energy), "energy"),
                (Company, Recorded(Leapfrogs), "num_steps"),
                (Company, Recorded(StepSize), "adapt_state.step_size"),
                (Company, Recorded(Acceptance), "accept_prob"),
                (Company, Other, "potential_energy mean_accept_prob"),
            ],
        },
        // emcee writes no table, so these are the words of its manual.
        Program { name: "emcee", quorum: 1, columns: &[(Values, Walker, "walker"), (Values, Counter, "step")] },
        Program {
            name: "Cobaya",
            quorum: 2,
            columns: &[(Company, Weight, "weight"), (Company, Other, "minuslogpost")],
        },
        Program { name: "GetDist", quorum: 2, columns: &[(Company, Weight, "weight"), (Company, Other, "like")] },
        Program { name: "BEAST", quorum: 1, columns: &[(Values, Counter, "state Sample")] },
        Program { name: "MrBayes", quorum: 1, columns: &[(Values, Counter, "Gen")] },
        Program {
            name: "RevBayes",
            quorum: 1,
            columns: &[(Values, Chain, "Replicate_ID"), (Values, Counter, "Iteration")],
        },
        // No company proves these weights, so the user is asked.
        Program {
            name: "a script",
            quorum: usize::MAX,
            columns: &[
                (Values, Chain, "chain_id"),
                (Values, Walker, "walker_id"),
                (Values, Counter, "generation"),
                (Company, Weight, "weights multiplicity"),
                (Company, LogWeight, "log_weight log_weights logweight logwt"),
            ],
        },
    ]
};

/// One meaning that a name can have.
#[derive(Debug, Clone, Copy)]
pub struct Meaning {
    pub program: &'static str,
    pub quorum: usize,
    pub proof: Proof,
    pub role: Role,
    /// The place in the table.
    pub rank: usize,
}

/// What a column of this `name` may be, other than a variable.
pub fn meanings(name: &str) -> &'static [Meaning] {
    static BY_NAME: LazyLock<HashMap<String, Vec<Meaning>>> = LazyLock::new(|| {
        let (mut by_name, mut rank) = (HashMap::<_, Vec<_>>::new(), 0);
        for &Program { name: program, quorum, columns } in PROGRAMS {
            for &(proof, role, names) in columns {
                for name in names.split(' ') {
                    by_name.entry(name.to_lowercase()).or_default().push(Meaning {
                        program,
                        quorum,
                        proof,
                        role,
                        rank,
                    });
                    rank += 1;
                }
            }
        }
        by_name
    });
    if name.ends_with(']') { &[] } else { BY_NAME.get(&name.to_lowercase()).map_or(&[], Vec::as_slice) }
}

/// Whether some program has a column of this `name`.
pub fn is_own_name(name: &str) -> bool {
    !meanings(name).is_empty()
}

/// What the variable `name` of ArviZ's `sample_stats` records, if it is something that is judged.
pub fn statistic_of(name: &str) -> Option<TraceColumn> {
    meanings(name).iter().find_map(|meaning| match meaning.role {
        Role::Recorded(statistic) if statistic != TraceColumn::LogDensity => Some(statistic),
        _ => None,
    })
}
