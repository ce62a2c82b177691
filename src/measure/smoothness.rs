//! Looks for what breaks the score identities through no fault of the draws: a jump in the density, an undeclared
//! bound, or a wrong gradient.
//!
//! Along any segment, the gradient's integral must be the change in the log density. Where it is not, the segment
//! is halved again and again. A jump's discrepancy stays as it is, a wrong gradient's is shared by both halves, and
//! a smooth density's vanishes.

use super::obstacle::Obstacle;
use super::points::Points;
use crate::math::vector::{dot, sum};
use crate::model::{Control, Model, Space, Target};

/// A discrepancy under this, over a whole segment, could not move an identity.
const TOLERANCE: f64 = 0.01;
/// The halvings after which a discrepancy is a wrong gradient's, a bound's, or a jump's.
const GRADIENT_DEPTH: i32 = 8;
const BOUND_DEPTH: i32 = 12;
const JUMP_DEPTH: i32 = 30;
/// What happens this far below the log density of every draw carries no weight.
const NEGLIGIBLE: f64 = 6.0;

/// Probes `model` along this many `segments` among `points`.
pub fn probe(model: &dyn Model, points: &Points, segments: usize, control: &Control) -> Result<(), Obstacle> {
    let (dimension, rows) = (points.positions.columns(), points.positions.rows());
    let centre = Vec::from_iter(points.positions.iter().map(|column| sum(column) / rows as f64));
    let mut lowest = points.log_densities.clone();
    let mut segment = Segment {
        target: Target::new(model.density(), model.parameters(), Space::Unconstrained, control),
        start: vec![0.0; dimension],
        direction: vec![0.0; dimension],
        position: vec![0.0; dimension],
        gradient: vec![0.0; dimension],
        floor: *lowest.select_nth_unstable_by(rows / 100, f64::total_cmp).1 - NEGLIGIBLE,
    };
    (0..segments).try_for_each(|index| {
        let row = index * rows / segments;
        points.positions.get_row(row, &mut segment.start);
        points.positions.get_row((row + rows / 2 + 1) % rows, &mut segment.direction);
        // The end is as typical a point as a draw, but unlike a draw it can lie across a bound.
        for ((direction, start), centre) in segment.direction.iter_mut().zip(&segment.start).zip(&centre) {
            *direction = centre + (start - *direction) / 2f64.sqrt() - start;
        }
        segment.search()
    })
}

struct Segment<'a> {
    target: Target<'a>,
    start: Vec<f64>,
    direction: Vec<f64>,
    position: Vec<f64>,
    gradient: Vec<f64>,
    /// The least log density that matters.
    floor: f64,
}

/// The log density and its slope, at a share `along` the segment.
#[derive(Clone, Copy)]
struct Probe {
    along: f64,
    log_density: f64,
    slope: f64,
}

/// A part of the segment: its start, its middle and its end.
#[derive(Clone, Copy)]
struct Piece([Probe; 3]);

impl Piece {
    /// The change in the log density less Simpson's integral of the slope; infinite across an edge.
    fn discrepancy(self) -> f64 {
        let [start, middle, end] = self.0;
        match self.0.iter().filter(|node| node.log_density.is_finite()).count() {
            0 => 0.0,
            3 => {
                let integral = (end.along - start.along) * (start.slope + 4.0 * middle.slope + end.slope) / 6.0;
                let discrepancy = end.log_density - start.log_density - integral;
                if discrepancy.abs() > 1e-13 * start.log_density.abs() { discrepancy } else { 0.0 }
            }
            _ => f64::INFINITY,
        }
    }

    fn highest(self) -> f64 {
        self.0.iter().map(|node| node.log_density).fold(f64::NEG_INFINITY, f64::max)
    }
}

impl Segment<'_> {
    fn node(&mut self, along: f64) -> Probe {
        for ((position, start), direction) in self.position.iter_mut().zip(&self.start).zip(&self.direction) {
            *position = start + along * direction;
        }
        let log_density = self.target.gradient(&self.position, &mut self.gradient);
        Probe { along, log_density, slope: dot(&self.gradient, &self.direction) }
    }

    fn piece(&mut self, start: Probe, end: Probe) -> Piece {
        Piece([start, self.node((start.along + end.along) / 2.0), end])
    }

    fn search(&mut self) -> Result<(), Obstacle> {
        let (start, end) = (self.node(0.0), self.node(1.0));
        let (mut piece, mut shared_halvings) = (self.piece(start, end), 0);
        for depth in 0..JUMP_DEPTH {
            let discrepancy = piece.discrepancy().abs();
            let least = TOLERANCE * if depth > BOUND_DEPTH { 1.0 } else { 0.5f64.powi(depth) };
            if discrepancy <= least || piece.highest() < self.floor {
                return Ok(());
            } else if discrepancy.is_infinite() && depth >= BOUND_DEPTH {
                return Err(Obstacle::Bound);
            }
            let Piece([start, middle, end]) = piece;
            let halves = [self.piece(start, middle), self.piece(middle, end)];
            let [first, second] = halves.map(Piece::discrepancy);
            // Rounding noise is not shared so evenly, time after time.
            let is_shared = [first, second].iter().all(|half| (half / piece.discrepancy() - 0.5).abs() < 0.05);
            shared_halvings = if is_shared { shared_halvings + 1 } else { 0 };
            if depth >= GRADIENT_DEPTH && shared_halvings >= 3 {
                return Err(Obstacle::WrongGradient(self.wrong_parameter(middle.along)));
            }
            piece = halves[usize::from(second.abs() > first.abs() && halves[1].highest() >= self.floor)];
        }
        Err(Obstacle::Jump)
    }

    /// The parameter whose slope is most wrong `along` the segment, found by halving the set that moves.
    fn wrong_parameter(&mut self, along: f64) -> usize {
        self.node(along);
        self.start.copy_from_slice(&self.position);
        let (whole, mut suspects) = (self.direction.clone(), 0..self.direction.len());
        while suspects.len() > 1 {
            let middle = suspects.start + suspects.len() / 2;
            let halves = [suspects.start..middle, middle..suspects.end];
            let [first, second] = halves.clone().map(|half| {
                self.direction.fill(0.0);
                self.direction[half.clone()].copy_from_slice(&whole[half]);
                let (start, end) = (self.node(0.0), self.node(0.5f64.powi(GRADIENT_DEPTH)));
                self.piece(start, end).discrepancy().abs()
            });
            suspects = halves[usize::from(second > first)].clone();
        }
        suspects.start
    }
}
