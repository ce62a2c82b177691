//! The No-U-Turn trajectory with multinomial sampling, and Stan's checks across each join.
//!
//! A doubling is built leaf by leaf, without recursion or allocation. Leaf n closes one subtree for
//! each trailing 1 in its binary form, so its bits say where each pending momentum is kept.

use super::leaf::LeafStep;
use super::system::{DIVERGENCE, PhasePoint, System};
use super::{Path, Visit};
use crate::math::padded::{Chunk, copy, floats, zeros};
use crate::math::simd::*;
use crate::model::{Chain, Trajectory, Transition};

#[derive(Debug)]
pub struct Tree<L> {
    leaf_step: L,
    max_depth: u32,
    /// The backward and the forward end of the trajectory, and their momenta.
    ends: [PhasePoint; 2],
    end_momenta: [Vec<Chunk>; 2],
    /// The sum of all the trajectory's momenta.
    total: Vec<Chunk>,
    /// The point chosen from the doubling in progress.
    candidate: PhasePoint,
    /// Momenta of even leaves, which open subtrees, by the number of 1s in the leaf's number.
    firsts: Vec<Vec<Chunk>>,
    /// Momenta of odd leaves, which close subtrees, by the number of trailing 1s.
    lasts: Vec<Vec<Chunk>>,
    /// Sums of the momenta of finished subtrees, by the slot of their first leaf.
    sums: Vec<Vec<Chunk>>,
}

/// The running account of one trajectory.
struct Tally {
    first_energy: f64,
    leaves: f64,
    accept_prob: f64,
    energy_error: f64,
    candidate_energy: f64,
}

impl<L: LeafStep> Tree<L> {
    pub fn new(dimension: usize, max_depth: u32, leaf_step: L) -> Self {
        let slots = vec![zeros(dimension); max_depth as usize + 1];
        Self {
            leaf_step,
            max_depth,
            ends: [PhasePoint::new(dimension), PhasePoint::new(dimension)],
            end_momenta: [zeros(dimension), zeros(dimension)],
            total: zeros(dimension),
            candidate: PhasePoint::new(dimension),
            firsts: slots.clone(),
            lasts: slots.clone(),
            sums: slots,
        }
    }

    /// Allows fewer doublings than the tree was made for, or with no `limit` all of them again.
    pub fn limit_depth(&mut self, limit: Option<u32>) {
        self.max_depth = limit.unwrap_or(u32::MAX).min(self.sums.len() as u32 - 1);
    }

    /// Adds 2^`depth` leaves at one `end`. Returns their weight, unless they diverge, cannot be retraced or turn back.
    #[inline(always)]
    fn double<S: Simd>(
        &mut self,
        simd: S,
        system: &mut System,
        (end, depth, step): (usize, u32, f64),
        chain: &mut Chain,
        tally: &mut Tally,
    ) -> Option<f64> {
        let point = &mut self.ends[end];
        let mut weight = 0.0;
        for leaf in 0..1u32 << depth {
            let (ones, closed) = (leaf.count_ones() as usize, leaf.trailing_ones() as usize);
            let (before, after) = match leaf {
                0 => (&self.end_momenta[end], &mut self.firsts[0]),
                _ if closed == 0 => (&self.lasts[leaf.trailing_zeros() as usize], &mut self.firsts[ones]),
                _ => (&self.firsts[ones - 1], &mut self.lasts[closed]),
            };
            let energy = self.leaf_step.take(simd, system, point, (before, after), step, &mut chain.target)?;
            let gain = tally.first_energy - energy;
            tally.leaves += 1.0;
            tally.energy_error = tally.energy_error.max(-gain);
            if gain < -DIVERGENCE || gain.is_nan() {
                return None;
            }
            // The cap prevents overflow far from the posterior; within it, it is never reached.
            let own_weight = gain.min(600.0).exp();
            tally.accept_prob += own_weight.min(1.0);
            weight += own_weight;
            if leaf == 0 {
                system.copy(&mut self.candidate, point);
                tally.candidate_energy = energy;
            } else {
                let is_chosen = chain.random.uniform() * weight < own_weight;
                system.copy_if(is_chosen, &mut self.candidate, point);
                tally.candidate_energy = [tally.candidate_energy, energy][usize::from(is_chosen)];
            }
            let last = &self.lasts[closed];
            if closed > 0 && join_leaves(simd, &mut self.sums[ones - 1], &self.firsts[ones - 1], last) {
                return None;
            }
            for level in 1..closed {
                let slot = ones - level;
                let (earlier, later) = self.sums.split_at_mut(slot);
                let (left, right) = ([&self.firsts[slot - 1], &self.lasts[level]], [&self.firsts[slot], last]);
                if join(simd, &mut earlier[slot - 1], left, &later[0], right) {
                    return None;
                }
            }
        }
        Some(weight)
    }
}

impl<L: LeafStep> Path for Tree<L> {
    fn transition(
        &mut self,
        system: &mut System,
        point: &mut PhasePoint,
        step_size: f64,
        chain: &mut Chain,
        mut visit: Option<Visit>,
    ) -> Transition {
        vectorized!(simd => {
            let first_energy = system.refresh_momentum(simd, point, &mut self.total, &mut chain.random);
            for end in 0..2 {
                system.copy(&mut self.ends[end], point);
                copy(&mut self.end_momenta[end], &self.total);
            }
            let mut tally = Tally { first_energy, leaves: 0.0, accept_prob: 0.0, energy_error: 0.0, candidate_energy: 0.0 };
            let (mut weight, mut energy, mut moved, mut depth) = (1.0, first_energy, false, 0);
            let mut directions = (chain.random.uniform() * 2f64.powi(32)) as usize;
            while depth < self.max_depth {
                let end = directions & 1;
                directions >>= 1;
                let step = [-step_size, step_size][end];
                let Some(new_weight) = self.double(simd, system, (end, depth, step), chain, &mut tally) else { break };
                if let Some(visit) = &mut visit {
                    visit(floats(&self.candidate.position), floats(&self.candidate.gradient));
                }
                // Favouring the newer half moves the chain further and leaves the target unchanged.
                let is_chosen = chain.random.uniform() * weight < new_weight;
                system.move_if(is_chosen, point, &mut self.candidate);
                (energy, moved) = ([energy, tally.candidate_energy][usize::from(is_chosen)], moved | is_chosen);
                weight += new_weight;
                let (sum, last) = match depth as usize {
                    0 => (&self.firsts[0], &self.firsts[0]),
                    depth => (&self.sums[0], &self.lasts[depth]),
                };
                depth += 1;
                let old = [&self.end_momenta[1 - end], &self.end_momenta[end]];
                if join(simd, &mut self.total, old, sum, [&self.firsts[0], last]) {
                    break;
                }
                let last = if depth == 1 { &mut self.firsts[0] } else { &mut self.lasts[depth as usize - 1] };
                std::mem::swap(&mut self.end_momenta[end], last);
            }
            let Tally { energy_error, accept_prob, leaves, .. } = tally;
            let (divergent, saturated) = (energy_error > DIVERGENCE, depth == self.max_depth);
            let trajectory = Trajectory { energy, energy_error, step_size, divergent, depth: Some(depth), saturated };
            Transition { moved, accept_prob: self.leaf_step.accept_prob(accept_prob / leaves), trajectory: Some(trajectory) }
        })
    }
}

/// Sets `sum` for the subtree of two leaves, and says whether it turns back.
#[inline(always)]
fn join_leaves<S: Simd>(simd: S, sum: &mut [Chunk], first: &[Chunk], last: &[Chunk]) -> bool {
    let mut along = [Lanes::splat(simd, 0.0); 2];
    for ((sum, first), last) in sum.iter_mut().zip(first).zip(last) {
        let both = first.get(simd) + last.get(simd);
        sum.set(both);
        along = [along[0] + both * first.get(simd), along[1] + both * last.get(simd)];
    }
    along[0].reduce_sum().min(along[1].reduce_sum()) <= 0.0
}

/// Adds `right_sum` to `left_sum`, and says whether the joined subtrees turn back: as a whole, or
/// either half with the nearest leaf of the other. Each half is given by its first and last momentum.
#[inline(always)]
fn join<S: Simd>(
    simd: S,
    left_sum: &mut [Chunk],
    left: [&Vec<Chunk>; 2],
    right_sum: &[Chunk],
    right: [&Vec<Chunk>; 2],
) -> bool {
    let chunks = left_sum.len();
    let (right_sum, a, b, c, d) =
        (&right_sum[..chunks], &left[0][..chunks], &left[1][..chunks], &right[0][..chunks], &right[1][..chunks]);
    let mut along = [Lanes::splat(simd, 0.0); 6];
    for index in 0..chunks {
        let (left, right) = (left_sum[index].get(simd), right_sum[index].get(simd));
        let (a, b, c, d) = (a[index].get(simd), b[index].get(simd), c[index].get(simd), d[index].get(simd));
        let (whole, left_on, right_on) = (left + right, left + c, right + b);
        left_sum[index].set(whole);
        let products = [whole * a, whole * d, left_on * a, left_on * c, right_on * b, right_on * d];
        for (along, product) in along.iter_mut().zip(products) {
            *along += product;
        }
    }
    let mut turns = false;
    for along in along {
        turns |= along.reduce_sum() <= 0.0;
    }
    turns
}

#[cfg(test)]
#[path = "tree_oracle.rs"]
mod oracle;
