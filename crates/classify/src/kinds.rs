//! The closed vocabularies: kinds of statement, join, utility and target.

use std::fmt;
use std::str::FromStr;

/// A word that is not in its vocabulary.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{given:?} is no {what}; the choices are {}", choices.join(", "))]
#[non_exhaustive]
pub struct UnknownKind {
    /// What the word should have named.
    pub what: &'static str,
    /// The word.
    pub given: String,
    /// The words that are understood.
    pub choices: Vec<&'static str>,
}

fn letters(word: &str) -> impl Iterator<Item = char> {
    word.chars().filter(|c| !matches!(c, ' ' | '-' | '_')).map(|c| c.to_ascii_lowercase())
}

macro_rules! vocabulary {
    ($(#[$doc:meta])* $kind:ident, $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)*
    }) => {
        $(#[$doc])*
        ///
        /// Parsing ignores case, spaces, hyphens and underscores.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $kind {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $kind {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its spelling in files.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl FromStr for $kind {
            type Err = UnknownKind;

            fn from_str(word: &str) -> Result<Self, UnknownKind> {
                let known = Self::ALL.iter().find(|kind| letters(kind.name()).eq(letters(word)));
                known.copied().ok_or_else(|| UnknownKind {
                    what: $what,
                    given: word.to_owned(),
                    choices: vec![$($name),*],
                })
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

vocabulary! {
    /// A statement type.
    Statement, "statement type" {
        /// Reads rows and changes none.
        Select = "select",
        /// Adds rows.
        Insert = "insert",
        /// Changes rows.
        Update = "update",
        /// Removes rows.
        Delete = "delete",
        /// Changes or adds rows.
        Merge = "merge",
        /// Defines objects or rights.
        Ddl = "ddl",
        /// Collects statistics.
        CollectStatistics = "collect-statistics",
        /// Calls a procedure or runs a macro.
        Call = "call",
        /// Anything else, such as HELP or COMMIT.
        Other = "other",
    }
}

impl Statement {
    /// The statements that change rows.
    pub const DML: &[Self] = &[Self::Insert, Self::Update, Self::Delete, Self::Merge];

    /// The statement of a request that names none: an insert for a load, else its plan's, else a select.
    pub fn assumed(utility: Option<Utility>, planned: Option<Self>) -> Self {
        match utility {
            Some(Utility::FastLoad | Utility::MultiLoad | Utility::TPump) => Self::Insert,
            Some(Utility::FastExport) | None => planned.unwrap_or(Self::Select),
        }
    }

    /// The statements that a criterion's word stands for: one, or with `dml` the four that change
    /// rows.
    pub fn group(word: &str) -> Result<Vec<Self>, UnknownKind> {
        if letters(word).eq(letters("dml")) {
            return Ok(Self::DML.to_vec());
        }
        word.parse().map(|one| vec![one]).map_err(|mut unknown: UnknownKind| {
            unknown.choices.push("dml");
            unknown
        })
    }

    /// Reads a log's `StatementType`, such as `Select`, `Create Table` or `Merge Into`, or one of
    /// our own names.
    pub fn from_log(statement_type: &str) -> Self {
        let verb = statement_type.trim().split(|c: char| !c.is_alphabetic()).next();
        match verb.unwrap_or_default().to_ascii_lowercase().as_str() {
            "select" | "sel" => Self::Select,
            "insert" | "ins" => Self::Insert,
            "update" | "upd" | "upsert" => Self::Update,
            "delete" | "del" => Self::Delete,
            "merge" => Self::Merge,
            "collect" => Self::CollectStatistics,
            "call" | "exec" | "execute" => Self::Call,
            "ddl" | "create" | "alter" | "drop" | "rename" | "replace" | "modify" | "comment"
            | "grant" | "revoke" | "give" => Self::Ddl,
            _ => Self::Other,
        }
    }
}

vocabulary! {
    /// A join method.
    Join, "join type" {
        /// Compares every row of one side with every row of the other.
        Product = "product",
        /// A product join with no join condition. It also counts as [`Join::Product`].
        UnconstrainedProduct = "unconstrained-product",
        /// Merges two sides in row hash order.
        Merge = "merge",
        /// Probes a hash table of the smaller side.
        Hash = "hash",
        /// Looks rows up through an index.
        Nested = "nested",
        /// Fetches rows by their row ids.
        RowId = "row-id",
        /// Tests for matching rows, as EXISTS and NOT EXISTS do.
        Exists = "exists",
    }
}

impl Join {
    /// Whether a criterion that names `self` takes a join made by `method`.
    pub(crate) fn includes(self, method: Self) -> bool {
        self == method || (self, method) == (Self::Product, Self::UnconstrainedProduct)
    }
}

vocabulary! {
    /// A load or export utility.
    Utility, "utility" {
        /// Loads an empty table in blocks.
        FastLoad = "fastload",
        /// Changes populated tables in blocks.
        MultiLoad = "multiload",
        /// Exports in blocks.
        FastExport = "fastexport",
        /// Loads row by row, with plain SQL.
        TPump = "tpump",
    }
}

vocabulary! {
    /// A kind of database object.
    TargetKind, "kind of object" {
        /// A database. As a criterion it also takes every object inside.
        Database = "database",
        /// A table.
        Table = "table",
        /// A view.
        View = "view",
        /// A macro.
        Macro = "macro",
        /// A user-defined function.
        Function = "function",
        /// A stored procedure.
        Procedure = "procedure",
    }
}
