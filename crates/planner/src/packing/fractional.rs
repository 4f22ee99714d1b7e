//! The knapsack with divisible items, by the simplex method for bounded variables.
//!
//! It has one row for each dimension, so a dense tableau is the quickest form.

const TOLERANCE: f64 = 1e-10;

/// The problem, its solution, and the buffers that are reused from one to the next.
#[derive(Default)]
pub(super) struct Fractional {
    /// The items, then one slack for each row.
    variables: Vec<Variable>,
    /// The variables' columns, one after another.
    tableau: Vec<f64>,
    basis: Vec<usize>,
    entering: Vec<f64>,
}

/// Measured in bulk (the sum of a column), so that gains compare as value for bulk.
struct Variable {
    bulk: f64,
    level: f64,
    most: f64,
    /// What raising the level by one adds to the objective.
    gain: f64,
    /// The way in which it may leave its bound: 1, -1, or 0 while it is in the basis.
    direction: f64,
}

impl Fractional {
    pub(super) fn clear(&mut self) {
        self.variables.clear();
        self.tableau.clear();
    }

    /// Adds an item, of which one takes the given `shares` of the rows.
    pub(super) fn push(&mut self, value: f64, most: f64, shares: impl Iterator<Item = f64>) {
        let start = self.tableau.len();
        self.tableau.extend(shares);
        let column = &mut self.tableau[start..];
        let bulk = column.iter().sum::<f64>().max(TOLERANCE);
        let scale = bulk.recip();
        for share in column {
            *share *= scale;
        }
        let (most, gain) = (most * bulk, value * scale);
        self.variables.push(Variable { bulk, level: 0.0, most, gain, direction: 1.0 });
    }

    /// Maximises the value, and returns the work that took.
    pub(super) fn solve(&mut self, rows: usize) -> usize {
        self.basis.clear();
        for row in 0..rows {
            let slack = self.variables.len();
            self.push(0.0, f64::INFINITY, (0..rows).map(|other| f64::from(other == row)));
            self.variables[slack].level = 1.0;
            self.variables[slack].direction = 0.0;
            self.basis.push(slack);
        }
        let mut work = 0;
        // The cap only guards against cycling: the caller can use any prices.
        for _ in 0..4 * self.variables.len() {
            let (mut best, mut best_gain) = (None, 0.0);
            for (index, variable) in self.variables.iter().enumerate() {
                if variable.gain * variable.direction > best_gain {
                    (best, best_gain) = (Some(index), variable.gain * variable.direction);
                }
            }
            let Some(entering) = best else { break };
            work += self.variables.len() / 2;
            if let Some(row) = self.advance(entering) {
                self.pivot(row, entering);
                work += self.tableau.len();
            }
        }
        work
    }

    /// How many of the item at `index` the solution takes.
    pub(super) fn count(&self, index: usize) -> f64 {
        self.variables[index].level / self.variables[index].bulk
    }

    /// What the whole of `row` is worth at the margin.
    pub(super) fn price(&self, row: usize) -> f64 {
        (-self.variables[self.variables.len() - self.basis.len() + row].gain).max(0.0)
    }

    /// Moves a variable as far as it can go. Returns the row that stopped it, if one did.
    fn advance(&mut self, entering: usize) -> Option<usize> {
        let rows = self.basis.len();
        let column = &self.tableau[entering * rows..][..rows];
        let Variable { direction, most: mut step, .. } = self.variables[entering];
        let mut blocker = None;
        for (row, (&basic, entry)) in self.basis.iter().zip(column).enumerate() {
            let (basic, rate) = (&self.variables[basic], entry * direction);
            let distance = if rate > 0.0 { basic.level } else { basic.most - basic.level };
            if rate.abs() > TOLERANCE && distance < step * rate.abs() {
                (step, blocker) = (distance.max(0.0) / rate.abs(), Some((row, rate.signum())));
            }
        }
        for (&basic, entry) in self.basis.iter().zip(column) {
            self.variables[basic].level -= entry * direction * step;
        }
        self.variables[entering].level += direction * step;
        self.variables[entering].direction = -direction;
        let (row, way_back) = blocker?;
        self.variables[self.basis[row]].direction = way_back;
        Some(row)
    }

    fn pivot(&mut self, row: usize, entering: usize) {
        let rows = self.basis.len();
        self.entering.clear();
        self.entering.extend_from_slice(&self.tableau[entering * rows..][..rows]);
        let (gain, scale) = (self.variables[entering].gain, self.entering[row].recip());
        for (variable, column) in self.variables.iter_mut().zip(self.tableau.chunks_exact_mut(rows))
        {
            let factor = column[row] * scale;
            for (entry, pivot) in column.iter_mut().zip(&self.entering) {
                *entry -= factor * pivot;
            }
            column[row] = factor;
            variable.gain -= factor * gain;
        }
        self.variables[entering].direction = 0.0;
        self.basis[row] = entering;
    }
}
