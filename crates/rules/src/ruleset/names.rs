//! Rules' names, and finding the rule that a name refers to.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use ampgate_classify::fold;
use foldhash::HashMap;

use super::{
    DEFAULT_WORKLOAD, EnvironmentId, EventId, HealthId, Id, MAX_NAME_CHARS, MAX_RULES, MAX_VALUES,
    RulesetFile, StateId, WorkloadId,
};
use crate::file::{ConfigError, OneOrMany, Span, Spanned};

pub(super) const BASE: &str = "Base";
pub(super) const NORMAL: &str = "Normal";
pub(super) const ALWAYS: &str = "Always";

/// A list of names or patterns in a file.
pub(super) type List = Spanned<OneOrMany<String>>;

/// A rule's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    /// As written, without padding.
    pub text: Arc<str>,
    /// Where it is defined. `None` if it is built in.
    pub span: Option<Span>,
}

impl Name {
    /// The name of a rule that no file defines.
    pub fn built_in(text: &str) -> Self {
        Self { text: text.into(), span: None }
    }

    pub(super) fn written(text: &Spanned<String>) -> Self {
        Self { text: text.trim().into(), span: Some(text.span()) }
    }

    /// Whether `name` refers to it, whatever the letter case and padding.
    pub fn is(&self, name: &str) -> bool {
        fold(&self.text) == fold(name)
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// The names of one kind of rule, in the order of the compiled list.
pub(super) struct Namespace<I> {
    what: &'static str,
    names: Vec<String>,
    indexes: HashMap<String, I>,
}

impl<I: Id> Namespace<I> {
    /// `what` is the kind's key in the file. A built-in name comes first and cannot be defined again.
    fn new<'a>(
        what: &'static str,
        built_in: Option<&str>,
        written: impl Iterator<Item = &'a Spanned<String>>,
    ) -> Result<Self, ConfigError> {
        let mut space = Self { what, names: Vec::new(), indexes: HashMap::default() };
        built_in.into_iter().for_each(|name| space.push(name));
        for (count, name) in written.enumerate() {
            if count == MAX_RULES {
                return Err(name.error(format!("`{what}` is over the limit of {MAX_RULES} rules")));
            }
            let text = checked_text("name", name)?;
            match (space.find(text).map(I::index), built_in) {
                (None, _) => space.push(text),
                (Some(0), Some(built_in)) => {
                    let message = format!("the {what} `{built_in}` is built in");
                    let help = "it holds whenever no other does, and needs no definition";
                    return Err(name.error(message).with_help(help));
                }
                (Some(_), _) => {
                    let help = "letter case does not tell names apart";
                    let message = format!("an earlier `{what}` is also named `{text}`");
                    return Err(name.error(message).with_help(help));
                }
            }
        }
        Ok(space)
    }

    fn push(&mut self, name: &str) {
        self.indexes.insert(fold(name).into_owned(), I::from_index(self.names.len()));
        self.names.push(name.to_owned());
    }

    fn find(&self, name: &str) -> Option<I> {
        self.indexes.get(&*fold(name)).copied()
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    pub(super) fn find_default(&self) -> I {
        self.find(DEFAULT_WORKLOAD).expect("the default workload is always named")
    }

    pub(super) fn resolve(&self, name: &Spanned<String>) -> Result<I, ConfigError> {
        self.find(name)
            .ok_or_else(|| ConfigError::unknown(self.what, name, &self.names).at(name.span()))
    }

    /// Sorted and distinct.
    pub(super) fn resolve_all(&self, key: &str, list: &List) -> Result<Vec<I>, ConfigError> {
        let mut indexes = values(key, list, |name| self.resolve(name))?;
        indexes.sort_unstable();
        indexes.dedup();
        Ok(indexes)
    }
}

/// The names that rules can refer to.
pub(super) struct Names {
    pub(super) workloads: Namespace<WorkloadId>,
    pub(super) events: Namespace<EventId>,
    pub(super) health: Namespace<HealthId>,
    pub(super) environments: Namespace<EnvironmentId>,
    pub(super) states: Namespace<StateId>,
}

impl Names {
    /// Also checks the names that nothing refers to, since the log tells rules apart by them.
    pub(super) fn of(file: &RulesetFile) -> Result<Self, ConfigError> {
        macro_rules! namespace {
            ($kind:ident, $built_in:expr) => {
                Namespace::new(stringify!($kind), $built_in, file.$kind.iter().map(|r| &r.name))?
            };
        }
        let _: Namespace<WorkloadId> = namespace!(throttle, None);
        let _: Namespace<WorkloadId> = namespace!(utility_limit, None);
        let _: Namespace<WorkloadId> = namespace!(session_limit, None);
        let _: Namespace<WorkloadId> = namespace!(filter, None);
        let _: Namespace<WorkloadId> = namespace!(exception, None);
        let mut workloads = namespace!(workload, None);
        if workloads.find(DEFAULT_WORKLOAD).is_none() {
            workloads.push(DEFAULT_WORKLOAD);
        }
        Ok(Self {
            workloads,
            events: namespace!(event, None),
            health: namespace!(health, Some(NORMAL)),
            environments: namespace!(environment, Some(ALWAYS)),
            states: namespace!(state, Some(BASE)),
        })
    }
}

/// A name or pattern without its padding.
pub(super) fn checked_text<'a>(
    key: &str,
    text: &'a Spanned<String>,
) -> Result<&'a str, ConfigError> {
    let trimmed = text.value.trim();
    if trimmed.is_empty() {
        Err(text.error(format!("`{key}` has an empty text")))
    } else if trimmed.chars().count() > MAX_NAME_CHARS {
        Err(text.error(format!("`{key}` is over the limit of {MAX_NAME_CHARS} characters")))
    } else if trimmed.contains(char::is_control) {
        Err(text
            .error(format!("`{key}` has a control character"))
            .with_help("a backslash is safe between single quotes: 'corp\\tom'"))
    } else {
        Ok(trimmed)
    }
}

/// Converts each value of a list. An empty list is refused: it could mean all as well as none.
pub(super) fn values<T>(
    key: &str,
    list: &List,
    convert: impl Fn(&Spanned<String>) -> Result<T, ConfigError>,
) -> Result<Vec<T>, ConfigError> {
    match list.len() {
        0 => Err(list
            .error(format!("`{key}` is an empty list"))
            .with_help("give it a value, or leave the key out")),
        1..=MAX_VALUES => {
            list.iter().map(|text| checked_text(key, text).and_then(|_| convert(text))).collect()
        }
        _ => Err(list.error(format!("`{key}` is over the limit of {MAX_VALUES} values"))),
    }
}
