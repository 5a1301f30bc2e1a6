//! The columns of the log and of its companion tables.

use std::fmt;

macro_rules! columns {
    (written: $($written:ident)*; read: $($read:ident)*;) => {
        /// A column that we write or read, spelled as in a file's header.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[expect(missing_docs, reason = "the fields of `Record` say what each holds")]
        #[non_exhaustive]
        pub enum Column { $($written,)* $($read,)* }

        impl Column {
            /// The columns of our own CSV and JSON Lines, in order.
            pub const WRITTEN: &[Self] = &[$(Self::$written),*];
            pub(crate) const ALL: &[Self] = &[$(Self::$written,)* $(Self::$read,)*];

            /// Its name in a header.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$written => stringify!($written),)*
                    $(Self::$read => stringify!($read),)*
                }
            }
        }
    };
}

columns! {
    written:
        QueryID SessionID UserName StartTime FirstStepTime FirstRespTime DelayTime WDDelayTime
        WDID WDName FinalWDID FinalWDName TDWMRuleID TDWMEstTotalTime AMPCPUTime MaxAMPCPUTime NumOfActiveAMPs
        TacticalCPUException TacticalIOException ExceptionValue ThrottleBypassed WarningOnly ErrorCode ErrorText
        AcctString ProfileName AppID ClientID ClientAddr LSN QueryBand StatementType UtilityName
        NumSteps ReqPhysIOKB SpoolUsage TDWMEstLastRows TDWMEstMaxRows TDWMAllAmpFlag
        DelaySeconds WDDelaySeconds AwtWaitSeconds LockWaitSeconds Outcome
        WDPriority FinalWDPriority RuleName Objects JoinTypes FullScan TablePercent;
    read:
        AbortFlag LockDelay EstProcTime EstResultRows EstMaxRowCount
        StepLev1Num StepLev2Num StepName StepStartTime StepStopTime CPUTime PhysIOKB
        ObjectDatabaseName ObjectTableName ObjectType
        SessionNo Event LogonDate LogonTime LogDate LogTime;
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of columns.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Columns(u128);

impl Columns {
    /// Whether the column is in the set.
    pub fn has(self, column: Column) -> bool {
        self.0 >> column as u32 & 1 != 0
    }

    /// The columns in the set.
    pub fn iter(self) -> impl Iterator<Item = Column> {
        Column::ALL.iter().copied().filter(move |&column| self.has(column))
    }
}

impl FromIterator<Column> for Columns {
    fn from_iter<I: IntoIterator<Item = Column>>(columns: I) -> Self {
        Self(columns.into_iter().fold(0, |bits, column| bits | 1 << column as u32))
    }
}

impl fmt::Debug for Columns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
