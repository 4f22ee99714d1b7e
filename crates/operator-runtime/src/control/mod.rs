//! What every control loop needs from the Kubernetes API: watches, a work queue, conflict-checked
//! writes and events.

mod calls;
mod clients;
mod events;
mod list;
mod mirror;
mod queue;
mod raw;
mod schema;
mod watch;

pub use calls::{OrGone, create_strictly, delete, describe, get, get_opt, patch, patch_status};
pub use clients::{Clients, ConnectError};
pub use events::{Event, Events};
pub use list::{PAGE_SIZE, list, list_raw};
pub use mirror::Mirror;
pub use queue::{Queue, Retry, Trigger};
pub use raw::{Raw, Unreadable};
pub use schema::check_crd;
pub use watch::{Scope, watch, watch_optional};
