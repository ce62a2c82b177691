//! Steers a step size to a mean acceptance probability.

#[derive(Debug, Clone)]
pub struct StepSize {
    target: f64,
    highest_target: f64,
    rule: Rule,
    /// The iterations since the restart.
    count: f64,
    log_step: f64,
    mean_log_step: f64,
    current: f64,
}

#[derive(Debug, Clone)]
enum Rule {
    /// Hoffman and Gelman's, with Stan's constants. Its steps swing so widely that their average
    /// overshoots the target.
    DualAveraging { anchor: f64, mean_shortfall: f64 },
    /// Robbins and Monro's, with a gain that falls only when the error changes sign. It moves far when
    /// it must, and then wastes no long trajectories on swings.
    RobbinsMonro { turns: f64, was_short: bool },
}

impl StepSize {
    pub fn stan(target: f64) -> Self {
        Self { rule: Rule::DualAveraging { anchor: 0.0, mean_shortfall: 0.0 }, ..Self::robbins_monro(target) }
    }

    pub fn robbins_monro(target: f64) -> Self {
        let (rule, highest_target) = (Rule::RobbinsMonro { turns: 0.0, was_short: false }, 1.0 - (1.0 - target) / 4.0);
        Self { target, highest_target, rule, count: 0.0, log_step: 0.0, mean_log_step: 0.0, current: 1.0 }
    }

    pub fn restart(&mut self, step: f64) {
        (self.count, self.log_step, self.mean_log_step, self.current) = (0.0, step.ln(), step.ln(), step);
        match &mut self.rule {
            Rule::DualAveraging { anchor, mean_shortfall } => (*anchor, *mean_shortfall) = ((10.0 * step).ln(), 0.0),
            Rule::RobbinsMonro { turns, .. } => *turns = 0.0,
        }
    }

    pub fn learn(&mut self, accept_prob: f64) {
        self.count += 1.0;
        let (shortfall, root) = (self.target - accept_prob, self.count.sqrt());
        let log_step = match &mut self.rule {
            Rule::DualAveraging { anchor, mean_shortfall } => {
                *mean_shortfall += (shortfall - *mean_shortfall) / (self.count + 10.0);
                *anchor - *mean_shortfall * root / 0.05
            }
            Rule::RobbinsMonro { turns, was_short } => {
                *turns += f64::from(std::mem::replace(was_short, shortfall > 0.0) != (shortfall > 0.0));
                // About how fast acceptance falls with the log step, on a normal target.
                let slope = 2.5 * self.target * (1.0 - self.target);
                self.log_step - (shortfall / (slope * (*turns + 3.0))).clamp(-1.0, 1.0)
            }
        };
        // The bounds keep the step finite on a flat density, or on one that rejects everything.
        self.log_step = log_step.clamp(-230.0, 230.0);
        self.mean_log_step += (self.log_step - self.mean_log_step) * root.sqrt() / self.count;
        self.current = self.log_step.exp();
    }

    /// Keeps the step within these bounds, outside which acceptance does not depend on it.
    pub fn confine(&mut self, least: f64, most: f64) {
        self.log_step = self.log_step.min(most.ln()).max(least.ln());
        self.current = self.log_step.exp();
    }

    /// Asks for less rejection from now on, down to a quarter of what was first asked for.
    pub fn raise_target(&mut self) {
        self.target = (self.target + 0.25 * (1.0 - self.target)).min(self.highest_target);
    }

    /// Whether the current step is no wild trial, but much like the one that warm-up would end on.
    pub fn is_typical(&self) -> bool {
        self.count >= 10.0 && self.current < 1.15 * self.average()
    }

    /// The step for the next iteration.
    pub fn current(&self) -> f64 {
        self.current
    }

    /// The weighted average of the steps since the restart.
    pub fn average(&self) -> f64 {
        self.mean_log_step.exp()
    }

    /// Fixes the step at its average.
    pub fn settle(&mut self) {
        self.current = self.average();
    }
}
