//! The `[[filter]]` tables.

use ampgate_classify::FilterAction;
use serde::Deserialize;

use super::criteria::{self, Tables};
use super::names::{List, Name, Names};
use super::{Id, StateId};
use crate::file::{AnyCase, ConfigError, Spanned, Word};

/// A rule that rejects requests and logons, or warns of them.
#[derive(Debug, Clone)]
pub struct Filter {
    /// Its name in the log.
    pub name: Name,
    /// Its criteria, its action and the indexes of its states.
    pub rule: ampgate_classify::Filter,
}

impl Filter {
    /// Whether the filter is in force in a state.
    pub fn applies_in(&self, state: StateId) -> bool {
        self.rule.applies_in(state.index())
    }
}

impl Word for FilterAction {
    const WHAT: &str = "filter action";
    const WORDS: &[(&str, Self)] = &[("reject", Self::Reject), ("warn", Self::Warn)];
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct FilterFile {
    /// Its name in the log.
    pub(super) name: Spanned<String>,
    /// The requests that it applies to. Default: all.
    r#match: Tables,
    /// Any one of these criteria keeps a request out.
    exclude: Tables,
    /// The states in which it is in force. Default: all.
    states: Option<List>,
    /// Default: `reject`.
    action: Option<AnyCase<FilterAction>>,
}

impl FilterFile {
    pub(super) fn compile(&self, names: &Names) -> Result<Filter, ConfigError> {
        let states = self.states.as_ref().map(|list| names.states.resolve_all("states", list));
        Ok(Filter {
            name: Name::written(&self.name),
            rule: ampgate_classify::Filter {
                criteria: criteria::compile(&self.r#match, &self.exclude)?,
                action: self.action.map_or(FilterAction::Reject, |action| action.0),
                states: states.transpose()?.map(|ids| ids.into_iter().map(Id::index).collect()),
            },
        })
    }
}
