//! Shows what the operator would do, from manifests alone. It decides nothing itself: it loads
//! files, calls the one planner, and renders the answer.
//!
//! ```
//! use inspect::{PlanArgs, Verdict};
//!
//! let examples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
//! let files = vec![examples.join("nodepool.yaml"), examples.join("shop.yaml")];
//! let report = inspect::plan(&PlanArgs { files, ..PlanArgs::default() })?;
//! assert_eq!(report.verdict, Verdict::AllPlaced);
//! print!("{}", report.output);
//! # Ok::<(), inspect::InputError>(())
//! ```

mod input;
mod manifests;
mod plan;

pub use input::InputError;
pub use plan::{Format, PlanArgs, Report, Verdict, plan, snapshot};
