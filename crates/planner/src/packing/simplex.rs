//! A revised simplex method for a few hundred rows, to which columns can be added as it goes.
//!
//! It minimises `cost · x` for `A x = targets` and `x ≥ 0`, and keeps the inverse of the basis
//! as a dense matrix. Entries should be scaled to about 1. No program lives for more than some
//! thousand pivots, so the inverse is never rebuilt.

/// Smaller entries are taken for rounding errors.
const PIVOT_TOLERANCE: f64 = 1e-7;

/// A column must lower the cost by this much for each unit to enter.
const COST_TOLERANCE: f64 = 1e-8;

/// Guards against cycling. Solving from scratch takes about three pivots a row.
const PIVOTS_PER_ROW: usize = 20;

struct Column {
    cost: f64,
    entries: Vec<(usize, f64)>,
}

/// A linear program and a feasible basis of it.
pub(super) struct Simplex {
    /// The work of all pivots so far, in the knapsack's units.
    pub work: usize,
    columns: Vec<Column>,
    /// The column that is basic in each row, and its level.
    basis: Vec<usize>,
    levels: Vec<f64>,
    /// Column after column.
    inverse: Vec<f64>,
    duals: Vec<f64>,
}

impl Simplex {
    /// Starts with one unit column for each row, at the given cost. No target may be negative.
    pub(super) fn new(targets: Vec<f64>, costs: Vec<f64>) -> Self {
        let rows = targets.len();
        let mut inverse = vec![0.0; rows * rows];
        inverse.iter_mut().step_by(rows + 1).for_each(|entry| *entry = 1.0);
        let unit = |(row, &cost)| Column { cost, entries: vec![(row, 1.0)] };
        let columns = costs.iter().enumerate().map(unit).collect();
        Self {
            work: 0,
            columns,
            basis: (0..rows).collect(),
            levels: targets,
            inverse,
            duals: costs,
        }
    }

    /// Adds a column, and returns its index.
    pub(super) fn add(&mut self, cost: f64, entries: Vec<(usize, f64)>) -> usize {
        self.columns.push(Column { cost, entries });
        self.columns.len() - 1
    }

    /// What one more of each row's target would cost.
    pub(super) fn duals(&self) -> &[f64] {
        &self.duals
    }

    /// The basic columns and their levels.
    pub(super) fn solution(&self) -> impl Iterator<Item = (usize, f64)> {
        self.basis.iter().copied().zip(self.levels.iter().copied())
    }

    /// Pivots until no column lowers the cost.
    pub(super) fn optimise(&mut self) {
        for _ in 0..PIVOTS_PER_ROW * self.basis.len() {
            let (mut best, mut best_saving) = (None, COST_TOLERANCE);
            for (index, column) in self.columns.iter().enumerate() {
                let worth: f64 = column.entries.iter().map(|&(row, a)| self.duals[row] * a).sum();
                if worth - column.cost > best_saving {
                    (best, best_saving) = (Some(index), worth - column.cost);
                }
                self.work += 2 + column.entries.len();
            }
            if best.and_then(|entering| self.pivot(entering, best_saving)).is_none() {
                break;
            }
        }
    }

    /// Brings a column into the basis. Only rounding errors can make that fail.
    fn pivot(&mut self, entering: usize, saving: f64) -> Option<()> {
        let rows = self.basis.len();
        let mut rates = vec![0.0; rows];
        for &(row, entry) in &self.columns[entering].entries {
            add_multiple(&mut rates, entry, &self.inverse[row * rows..][..rows]);
        }
        // The small allowance makes the largest pivot win among degenerate rows.
        let reach = |row: usize| (self.levels[row].max(0.0) + 1e-9) / rates[row];
        let leaving = (0..rows)
            .filter(|&row| rates[row] > PIVOT_TOLERANCE)
            .min_by(|&a, &b| reach(a).total_cmp(&reach(b)))?;
        let scale = rates[leaving].recip();
        let step = self.levels[leaving].max(0.0) * scale;
        add_multiple(&mut self.levels, -step, &rates);
        self.levels[leaving] = step;
        for (column, dual) in self.inverse.chunks_exact_mut(rows).zip(&mut self.duals) {
            let factor = column[leaving] * scale;
            if factor != 0.0 {
                add_multiple(column, -factor, &rates);
                column[leaving] = factor;
                *dual -= saving * factor;
                self.work += rows / 3;
            }
        }
        self.basis[leaving] = entering;
        self.work += 10 * rows;
        Some(())
    }
}

fn add_multiple(sum: &mut [f64], factor: f64, terms: &[f64]) {
    for (sum, term) in sum.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}
