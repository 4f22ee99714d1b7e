//! What the process still waits for before it reports ready.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// A set of named gates, shared by its clones. The process is ready while none is closed, so create
/// the first gate before serving probes.
#[derive(Clone, Debug, Default)]
pub struct Readiness {
    gates: Arc<Mutex<BTreeMap<String, Gate>>>,
}

impl Readiness {
    /// The gate with this name. A new one starts closed.
    pub fn gate(&self, name: &str) -> Gate {
        self.gates
            .lock()
            .entry(name.to_owned())
            .or_insert_with(|| Gate { open: Arc::default() })
            .clone()
    }

    /// The names of the closed gates, sorted.
    pub fn closed(&self) -> Vec<String> {
        let gates = self.gates.lock();
        gates
            .iter()
            .filter(|(_, gate)| !gate.open.load(Ordering::Relaxed))
            .map(|(name, _)| name.clone())
            .collect()
    }
}

/// One thing that readiness waits for. Dropping the handle leaves the gate as it is.
#[derive(Clone, Debug)]
pub struct Gate {
    open: Arc<AtomicBool>,
}

impl Gate {
    /// Stops holding readiness back.
    pub fn open(&self) {
        self.open.store(true, Ordering::Relaxed);
    }

    /// Makes the process unready.
    pub fn close(&self) {
        self.open.store(false, Ordering::Relaxed);
    }
}
