//! Inputs on which time could grow faster than the size: long queues, large rulesets and overload.

mod scenarios;

use anyhow::Result;

use crate::case::Check::{All, Any, Is};
use crate::case::{Case, Input};
use crate::folder::Folder;

const RUN: &str = "run scenario.toml --json";
const RUN_OUT: &str = "run scenario.toml --out out --json";
const CHECK: &str = "check scenario.toml --json";

pub const CASES: &[Case] = &[
    Case {
        name: "AWT shortage and flow control on 1,008 AMPs",
        size: 300,
        input: input("requests", scenarios::shortage),
        arguments: RUN,
        checks: &[All("/total/completed"), Any("/awts/flow_control_entries")],
    },
    Case {
        name: "Single-AMP work on 1,008 AMPs",
        size: 50_000,
        input: input("requests", scenarios::single_amp),
        arguments: RUN,
        checks: &[All("/total/completed")],
    },
    Case {
        name: "Single-AMP work with `--out`",
        size: 50_000,
        input: input("requests", scenarios::single_amp),
        arguments: RUN_OUT,
        checks: &[All("/total/completed")],
    },
    Case {
        name: "5,000 sessions on one row lock",
        size: 20_000,
        input: input("requests", scenarios::one_row),
        arguments: RUN,
        checks: &[All("/total/completed")],
    },
    Case {
        name: "A mostly idle month on 1,008 AMPs, with `--out`",
        size: 72,
        input: input("hours", scenarios::idle),
        arguments: RUN_OUT,
        checks: &[All("/total/completed")],
    },
    Case {
        name: "One burst into flow control",
        size: 30_000,
        input: input("requests", scenarios::burst),
        arguments: RUN,
        checks: &[All("/total/completed"), Any("/awts/flow_control_entries")],
    },
    Case {
        name: "One burst into the delay queue",
        size: 100_000,
        input: input("requests", scenarios::throttled_burst),
        arguments: RUN,
        checks: &[All("/total/completed"), Any("/total/delayed")],
    },
    Case {
        name: "`check` of workloads that each name 50 users",
        size: 100,
        input: input("workloads", scenarios::named_users),
        arguments: CHECK,
        checks: &[Any("/warnings")],
    },
    Case {
        name: "100 requests under workloads that each name 50 users",
        size: 100,
        input: input("workloads", scenarios::named_users),
        arguments: RUN,
        checks: &[Is("/total/completed", 100), Any("/total/delayed")],
    },
    Case {
        name: "A growing backlog under an exception on CPU",
        size: 3000,
        input: input("requests", scenarios::backlog_under_exception),
        arguments: RUN,
        checks: &[All("/total/completed")],
    },
    Case {
        name: "A growing backlog under an event on AWT wait",
        size: 3000,
        input: input("requests", scenarios::backlog_under_event),
        arguments: RUN,
        checks: &[All("/total/completed")],
    },
    Case {
        name: "One transaction locks row after row, while as many requests read the table",
        size: 6000,
        input: input("requests", scenarios::row_after_row),
        arguments: RUN,
        checks: &[All("/total/completed")],
    },
    Case {
        name: "A limit of zero that opens to 50 for one minute a day",
        size: 8000,
        input: input("waiters", scenarios::opening),
        arguments: RUN,
        checks: &[All("/total/completed"), Any("/total/delayed")],
    },
    Case {
        name: "A limit of zero that opens, in a fair queue",
        size: 8000,
        input: input("waiters", scenarios::fair_opening),
        arguments: RUN,
        checks: &[All("/total/completed"), Any("/total/delayed")],
    },
    Case {
        name: "A limit of zero that opens and changes the priority, in a queue by priority",
        size: 2000,
        input: input("waiters", scenarios::opening_by_priority),
        arguments: RUN,
        checks: &[All("/total/completed"), Any("/total/delayed")],
    },
    Case {
        name: "`check` of workloads that differ only in their range of estimated time",
        size: 100,
        input: input("workloads", scenarios::estimate_ranges),
        arguments: CHECK,
        checks: &[Any("/warnings")],
    },
    Case {
        name: "Overload with uneven work, in five steps on 1,008 AMPs",
        size: 100,
        input: input("requests", scenarios::uneven_overload),
        arguments: RUN,
        checks: &[All("/total/completed"), Any("/awts/flow_control_entries")],
    },
];

const fn input(unit: &'static str, write: fn(&Folder, usize) -> Result<usize>) -> Input {
    Input { unit, name: "growth", write }
}
