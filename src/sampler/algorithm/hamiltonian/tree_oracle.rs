//! The same tree, built by plain recursion on plain vectors. From the same variates it must give the same draws.

use super::Tree;
use crate::model::{Chain, Control, Parameter, Space, Target};
use crate::random::{Random, Seed};
use crate::sampler::algorithm::hamiltonian::Path;
use crate::sampler::algorithm::hamiltonian::system::{DIVERGENCE, PhasePoint, System};
use crate::sampler::algorithm::metric::MassMatrix;

/// A funnel, in which trees end at every depth and some diverge.
fn funnel(x: &[f64], gradient: &mut [f64]) -> f64 {
    let (precision, squares) = ((-x[0]).exp(), dot(&x[1..], &x[1..]));
    gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x * precision);
    gradient[0] = -x[0] / 9.0 + (squares * precision - (x.len() - 1) as f64) / 2.0;
    -x[0] * x[0] / 18.0 - (squares * precision + (x.len() - 1) as f64 * x[0]) / 2.0
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn plus(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

#[derive(Clone)]
struct Leaf {
    position: Vec<f64>,
    momentum: Vec<f64>,
}

impl Leaf {
    fn gradient(position: &[f64]) -> Vec<f64> {
        let mut gradient = position.to_vec();
        funnel(position, &mut gradient);
        gradient
    }

    fn energy(&self) -> f64 {
        dot(&self.momentum, &self.momentum) / 2.0 - funnel(&self.position, &mut self.position.clone())
    }

    fn leapfrog(&self, step: f64) -> Self {
        let midway = plus(&self.momentum, step / 2.0, &Self::gradient(&self.position));
        let position = plus(&self.position, step, &midway);
        Self { momentum: plus(&midway, step / 2.0, &Self::gradient(&position)), position }
    }
}

/// Whether the leaves `left` and then `right` turn back: together, or either with the nearest leaf of the other.
fn turn_back(left: &[Leaf], right: &[Leaf]) -> bool {
    let turns = |leaves: &[Leaf]| {
        let sum = leaves[1..].iter().fold(leaves[0].momentum.clone(), |sum, leaf| plus(&sum, 1.0, &leaf.momentum));
        dot(&sum, &leaves[0].momentum) <= 0.0 || dot(&sum, &leaves[leaves.len() - 1].momentum) <= 0.0
    };
    let all = [left, right].concat();
    turns(&all) || turns(&all[..=left.len()]) || turns(&all[left.len() - 1..])
}

/// One doubling, and the leaf that is chosen from it so far.
struct Doubling<'a> {
    step: f64,
    first_energy: f64,
    weight: f64,
    chosen: Option<Leaf>,
    random: &'a mut Random,
}

impl Doubling<'_> {
    /// The 2^`depth` leaves after `from`, unless they diverge or turn back.
    fn build(&mut self, from: &Leaf, depth: u32) -> Option<Vec<Leaf>> {
        if depth > 0 {
            let left = self.build(from, depth - 1)?;
            let right = self.build(left.last()?, depth - 1)?;
            return (!turn_back(&left, &right)).then(|| [left, right].concat());
        }
        let leaf = from.leapfrog(self.step);
        let own_weight = Some(self.first_energy - leaf.energy()).filter(|&gain| gain >= -DIVERGENCE)?.exp();
        self.weight += own_weight;
        if self.chosen.is_none() || self.random.uniform() * self.weight < own_weight {
            self.chosen = Some(leaf.clone());
        }
        Some(vec![leaf])
    }
}

/// The next position, and the depth of its tree.
fn transition(position: &[f64], step_size: f64, max_depth: u32, random: &mut Random) -> (Vec<f64>, u32) {
    let mut chosen = Leaf { position: position.into(), momentum: position.iter().map(|_| random.normal()).collect() };
    let (first_energy, mut leaves, mut weight) = (chosen.energy(), vec![chosen.clone()], 1.0);
    let (directions, mut faces_forward) = ((random.uniform() * 2f64.powi(32)) as usize, true);
    for depth in 0..max_depth {
        let is_forward = directions >> depth & 1 == 1;
        if std::mem::replace(&mut faces_forward, is_forward) != is_forward {
            leaves.reverse();
        }
        let step = if is_forward { step_size } else { -step_size };
        let mut doubling = Doubling { step, first_energy, weight: 0.0, chosen: None, random };
        let Some(new) = doubling.build(&leaves[leaves.len() - 1], depth) else { return (chosen.position, depth) };
        if doubling.random.uniform() * weight < doubling.weight {
            chosen = doubling.chosen.expect("the doubling has a leaf");
        }
        weight += doubling.weight;
        if turn_back(&leaves, &new) {
            return (chosen.position, depth + 1);
        }
        leaves.extend(new);
    }
    (chosen.position, max_depth)
}

#[test]
fn the_tree_gives_the_draws_of_plain_recursion() {
    const MAX_DEPTH: u32 = 6;
    let (control, mut depths, mut divergences) = (Control::default(), [0; MAX_DEPTH as usize + 1], 0);
    for (dimension, step_size) in [(2, 0.9), (3, 0.3), (20, 0.2)] {
        let target = Target::new(Box::new(funnel), &Parameter::vector("x", dimension), Space::Unconstrained, &control);
        let [random, mut twin] = [(); 2].map(|()| Random::new(Seed::new(1), dimension));
        let mut chain =
            Chain { position: vec![0.5; dimension], target, random, iteration: 0, warmup: 0, control: &control };
        let (mut point, mut tree) =
            (PhasePoint::new(dimension), Tree::new(dimension, MAX_DEPTH, super::super::Leapfrog));
        point.evaluate_at(&chain.position, &mut chain.target);
        let mut system = System::new(MassMatrix::diagonal(&vec![1.0; dimension]), dimension, &mut point);
        for _ in 0..500 {
            let (expected, depth) = transition(&chain.position, step_size, MAX_DEPTH, &mut twin);
            let path = tree.transition(&mut system, &mut point, step_size, &mut chain, None).trajectory.unwrap();
            chain.position.copy_from_slice(&crate::math::padded::floats(&point.position)[..dimension]);
            assert_eq!(path.depth, Some(depth));
            assert!(
                expected.iter().zip(&chain.position).all(|(a, b)| (a - b).abs() < 1e-6),
                "{expected:?} {:?}",
                chain.position
            );
            depths[depth as usize] += 1;
            divergences += usize::from(path.divergent);
        }
    }
    assert!(divergences > 0 && depths[1..].iter().all(|&count| count > 0), "{divergences} {depths:?}");
}
