//! The `[[session_limit]]` tables.

use std::sync::Arc;

use ampgate_classify::{Criteria, Criterion};

#[cfg(feature = "serde")]
use super::criteria::written::Matches;
use super::criteria::{self, MatchSpec};
use super::id::{Id, ids};
#[cfg(feature = "serde")]
use super::limit::written::LimitForm;
use super::limit::{Limit, LimitSpec};
use super::names::Names;
use super::throttle::Per;
use crate::file::ConfigError;
#[cfg(feature = "serde")]
use crate::form::{AnyCase, As, Deserialize, Serialize};

/// A limit on how many sessions are logged on at once. It can test only a session's source.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SessionLimitSpec {
    /// The limit's name in the log.
    pub name: String,
    /// The limit counts a session that matches any of these tables. Default: every session.
    #[cfg_attr(feature = "serde", serde(default, rename = "match", with = "Matches"))]
    pub matching: Vec<MatchSpec>,
    /// A session is left out if any one of these criteria is true.
    #[cfg_attr(feature = "serde", serde(default, with = "Matches"))]
    pub exclude: Vec<MatchSpec>,
    /// Keeps a separate counter for each user, account or the like. Default: one counter for all.
    #[cfg_attr(feature = "serde", serde(default, with = "As::<Option<AnyCase<Per>>>"))]
    pub per: Option<Per>,
    /// How many may be logged on at once: a number, `unlimited`, or a table by state.
    #[cfg_attr(feature = "serde", serde(with = "As::<LimitForm>"))]
    pub limit: LimitSpec,
}

impl SessionLimitSpec {
    pub(super) fn compile(&self, names: &Names) -> Result<SessionLimit, ConfigError> {
        let criteria = criteria::compile(&self.matching, &self.exclude)?;
        for (key, used) in [("match", &criteria.any_of.concat()), ("exclude", &criteria.exclude)] {
            if let Some(field) = used.iter().map(Criterion::field).find(|f| !f.is_source()) {
                let message = format!("a session limit cannot know `{field}` at logon");
                let help = "use user, account, profile, application, client_id, ip or query_band";
                return Err(ConfigError::new(message).with_help(help).under(key));
            }
        }
        if self.per == Some(Per::Object) {
            return Err(ConfigError::new("a session limit cannot count per object").under("per"));
        }
        let limit = self.limit.compile(names)?;
        Ok(SessionLimit { name: self.name.trim().into(), criteria, per: self.per, limit })
    }
}

ids! {
    /// Identifies a session limit.
    SessionLimitId,
}

/// A compiled [`SessionLimitSpec`].
#[derive(Debug, Clone, PartialEq)]
pub struct SessionLimit {
    /// The limit's name in a refusal.
    pub name: Arc<str>,
    /// The sessions that the limit counts.
    pub criteria: Criteria,
    /// Keeps a separate counter for each user or the like, but never for each object.
    pub per: Option<Per>,
    /// The limit of each counter.
    pub limit: Limit,
}
