//! No sampler allocates per step. This needs an allocator of its own, and so a binary of its own.
#![allow(unsafe_code, reason = "a global allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use mcmcbench::model::Control;
use mcmcbench::{Plan, Registry, Study};
use serde_json::json;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

// SAFETY: every call goes unchanged to the system's allocator, and the counter never allocates.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn more_draws_take_no_more_allocations() {
    let chicks = |name, formula, family| json!({ "name": name, "kind": "regression", "data": "data/chick_weight.csv", "formula": formula, "family": family });
    let models = json!([{ "kind": "normal", "y": [1, 2, 4] }, { "kind": "gaussian" }, chicks("line", "weight ~ Time", "gaussian"), chicks("counts", "weight ~ Time", "poisson")]);
    let kinds = "auto gibbs exact metropolis adaptive_metropolis slice mala hmc nuts walnuts mams tempering ensemble";
    let kinds = Vec::from_iter(kinds.split(' '));
    let samplers = json!([{ "kind": { "sweep": kinds }, "draws": { "sweep": [600, 2400] } }]);
    let study = json!({ "replicates": 1, "warmup": 300, "models": models, "samplers": samplers }).to_string();
    let plan = Plan::new(
        Study::from_text(&study, concat!(env!("CARGO_MANIFEST_DIR"), "/configs/test.json"), &Registry::default())
            .unwrap(),
    )
    .unwrap();
    for runs in plan.runs().chunks(2) {
        let [short, long] = [runs[0], runs[1]].map(|run| {
            ALLOCATIONS.set(0);
            plan.sample(run, 0, false, &Control::default()).unwrap();
            ALLOCATIONS.get()
        });
        // The list of divergences may double a few times.
        assert!(short > 0 && long <= short + 8, "{runs:?}: {short} and {long}");
    }
}
