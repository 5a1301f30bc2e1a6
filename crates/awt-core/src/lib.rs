//! Counts AMP worker tasks (AWTs), the fixed pool of threads on which an AMP does all its work.
//!
//! - [`Limits`] has the pool's size, and each [`WorkType`]'s reserve and cap.
//! - [`Pools`] counts the AWTs in use on a row of AMPs, and their peaks.
//! - [`MessageQueue`] orders the messages that wait on one AMP.
//!
//! ```
//! use ampgate_awt_core::{Limits, Pools, WorkType};
//!
//! let limits = Limits::new(80, 0)?;
//! assert_eq!((limits.unassigned(), limits.exhaustion_point()), (56, 62));
//!
//! // Steps on all of four AMPs start until new work reaches its cap.
//! let mut pools = Pools::new(limits, 4);
//! while pools.try_take(0..4, WorkType::NEW) {}
//! assert_eq!(pools.in_use(0)[WorkType::NEW], 50);
//! assert_eq!(pools.available(0), 0);
//!
//! // The work that they spawn can still start.
//! assert!(pools.try_take(0..4, WorkType::NEW.spawned()));
//! # Ok::<(), ampgate_awt_core::LimitsError>(())
//! ```

mod limits;
mod message_queue;
mod pools;
mod work_type;

pub use limits::{Limits, LimitsError};
pub use message_queue::{MessageQueue, flow_control_depth};
pub use pools::{Peaks, Pools};
pub use work_type::{ByWorkType, WorkType};
