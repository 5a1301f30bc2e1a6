//! The kinds of statement, join, utility, object and lock.

use crate::word::{UnknownKind, same_word, word_enum};

word_enum! {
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

    /// Reads a criterion's word, which is one statement type, or `dml` for all that change rows.
    ///
    /// # Errors
    /// Fails if the word is neither.
    pub fn group(word: &str) -> Result<Vec<Self>, UnknownKind> {
        if same_word(word, "dml") {
            return Ok(Self::DML.to_vec());
        }
        word.parse().map(|one| vec![one]).map_err(|mut unknown: UnknownKind| {
            unknown.choices.push("dml");
            unknown
        })
    }

    /// Reads a log's `StatementType`, such as `Create Table`, or the name of one of these values.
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

word_enum! {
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
    /// Whether a criterion that names `self` matches a join made by `method`.
    pub(crate) fn includes(self, method: Self) -> bool {
        self == method || (self, method) == (Self::Product, Self::UnconstrainedProduct)
    }
}

word_enum! {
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

word_enum! {
    /// A kind of database object.
    TargetKind, "kind of object" {
        /// A database. As a criterion it also matches every object in the database.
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

word_enum! {
    /// The strength of a lock. The weakest comes first.
    LockMode, "lock mode" {
        /// Reads while others write. It conflicts only with `Exclusive`.
        Access = "access",
        /// Conflicts with `Write` and `Exclusive`.
        Read = "read",
        /// Conflicts with every mode but `Access`.
        Write = "write",
        /// Conflicts with every mode.
        Exclusive = "exclusive",
    }
}

impl LockMode {
    /// Whether two transactions cannot hold these modes on one object at the same time.
    #[inline]
    pub fn conflicts_with(self, other: Self) -> bool {
        match (self.min(other), self.max(other)) {
            (_, Self::Exclusive) => true,
            (weaker, Self::Write) => weaker != Self::Access,
            _ => false,
        }
    }
}
