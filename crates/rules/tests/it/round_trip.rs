//! A spec comes back unchanged from TOML and from JSON.

use std::time::Duration;

use ampgate_classify::{Bounds, FilterAction};
use ampgate_rules::ruleset::*;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Draws specs that can be written, though most would not compile. Every struct is spelled out in
/// full, so that a new field has to be added here.
struct Draw(Xoshiro256PlusPlus);

impl Draw {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())].clone()
    }

    fn maybe<T>(&mut self, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.flag().then(|| draw(self))
    }

    fn list<T, List: FromIterator<T>>(&mut self, draw: impl Fn(&mut Self) -> T) -> List {
        (0..self.pick(&[0, 0, 1, 2])).map(|_| draw(self)).collect()
    }

    fn flag(&mut self) -> bool {
        self.0.random()
    }

    fn text(&mut self) -> String {
        let awkward = ["corp\\tom", "it's", "a \"b\"", "two\nlines", "a.b = {c}", " é ", "", "7"];
        if self.flag() { "web_*".into() } else { self.pick(&awkward).into() }
    }

    fn texts(&mut self) -> Vec<String> {
        self.list(Self::text)
    }

    fn count(&mut self) -> u32 {
        self.pick(&[0, 1, 40, 1_000_000_000])
    }

    fn number(&mut self) -> f64 {
        self.pick(&[0.0, 0.5, 33.3, 95.0, 1e18])
    }

    fn time(&mut self) -> Duration {
        let any = self.0.random_range(0..3_000_000_000_000_000_000);
        Duration::from_nanos(self.pick(&[0, 60_000_000_000, any]))
    }

    fn time_of_day(&mut self) -> Duration {
        let any = self.0.random_range(0..86_400);
        Duration::from_secs(self.pick(&[0, 3600, 86_400, any]))
    }

    fn bytes(&mut self) -> u64 {
        let any = self.0.random_range(0..1_000_000_000_000_000_000);
        self.pick(&[0, 4096, 200_000_000, 200 << 20, 1_500_000_000, any])
    }

    fn bounds<T>(&mut self, draw: fn(&mut Self) -> T) -> Option<Bounds<T>> {
        self.maybe(|d| Bounds { min: d.maybe(draw), max: d.maybe(draw) })
    }

    fn tables(&mut self) -> Vec<MatchSpec> {
        self.list(|d| MatchSpec {
            user: d.texts(),
            account: d.texts(),
            account_name: d.texts(),
            profile: d.texts(),
            application: d.texts(),
            client_id: d.texts(),
            ip: d.texts(),
            query_band: d.list(|d| (d.text(), d.texts())),
            database: d.texts(),
            table: d.texts(),
            view: d.texts(),
            r#macro: d.texts(),
            function: d.texts(),
            procedure: d.texts(),
            statement: d.texts(),
            all_amp: d.maybe(Self::flag),
            amps: d.bounds(Self::count),
            estimated_time: d.bounds(Self::time),
            final_rows: d.bounds(Self::number),
            step_rows: d.bounds(Self::number),
            join: d.texts(),
            full_scan: d.maybe(Self::flag),
            table_percent: d.bounds(Self::number),
            utility: d.texts(),
        })
    }

    fn limit(&mut self) -> LimitSpec {
        self.varying(|d| d.maybe(Self::count))
    }

    fn varying<T>(&mut self, draw: fn(&mut Self) -> T) -> VaryingSpec<T> {
        VaryingSpec { default: draw(self), overrides: self.list(|d| (d.text(), draw(d))) }
    }

    fn cap(&mut self) -> VaryingSpec<Option<f64>> {
        self.varying(|d| d.maybe(Self::number))
    }

    fn over_limit(&mut self) -> VaryingSpec<OverLimit> {
        self.varying(|d| d.pick(&[OverLimit::Delay, OverLimit::Reject, OverLimit::Warn]))
    }

    fn rate(&mut self) -> Rate {
        let unit = self.pick(&[RateUnit::Second, RateUnit::Minute, RateUnit::Hour]);
        Rate { count: self.count(), unit }
    }

    fn priority(&mut self) -> Priority {
        let slg = Priority::Slg { tier: self.0.random(), share: self.number() };
        self.pick(&[Priority::Tactical, slg, Priority::default(), Priority::Timeshare(Level::Low)])
    }

    fn per(&mut self) -> Vec<Per> {
        self.list(|d| d.pick(&[Per::User, Per::Ip, Per::Object, Per::QueryBand("a.B".into())]))
    }

    fn settings(&mut self) -> Settings {
        let drawn = Settings {
            dialect: self.maybe(|d| d.pick(&[Dialect::Teradata, Dialect::Service])),
            queue_order: self
                .maybe(|d| d.pick(&[QueueOrder::Time, QueueOrder::Priority, QueueOrder::Fair])),
            flow: self.per(),
            max_queued: self.maybe(|d| d.maybe(Self::count)),
            prevent_mid_transaction_delays: self.flag(),
            block_cycles: self.maybe(Self::count),
            block_action: self.pick(&[BlockAction::Release, BlockAction::Abort, BlockAction::Log]),
            exception_interval: self.time(),
            event_interval: self.time(),
            reserved_awts: self.varying(|d| d.pick(&[0, 2])),
            max_expedited_awts: self.varying(|d| ExpeditedCap(d.pick(&[0, 41, 50]))),
            cpu_limit: self.cap(),
            io_limit: self.cap(),
            timeshare_decay: self.flag(),
            flex: self.maybe(|d| Flex {
                available_awts: d.0.random(),
                cpu_percent: d.maybe(Self::number),
                release: d.count(),
                interval: d.time(),
                evaluate: d.flag(),
            }),
            bypass_users: self.maybe(Self::texts),
            bypass: self.tables(),
            high_mloadx_limit: self.flag(),
            utility_awt_percent: self.maybe(Self::number),
            utility_awts: UtilityAwts { fastload: self.list(|_| 4), ..UtilityAwts::default() },
        };
        self.pick(&[drawn, Settings::default()])
    }

    fn workload(&mut self) -> WorkloadSpec {
        WorkloadSpec {
            name: self.text(),
            id: self.maybe(Self::count),
            partition: self.maybe(Self::text),
            hard_limit: self.cap(),
            min_response: self.varying(Self::time),
            flex: self.varying(Self::flag),
            priority: self.priority(),
            expedite: self.maybe(Self::flag),
            matching: self.tables(),
            exclude: self.tables(),
            limit: self.maybe(Self::limit),
            over_limit: self.over_limit(),
            max_wait: self.maybe(Self::time),
            max_queued: self.maybe(Self::count),
            demote_to: self.maybe(Self::text),
            demote_after: self.maybe(|d| DemoteAfter {
                cpu_per_node: d.maybe(Self::time),
                io_per_node: d.maybe(Self::bytes),
                cpu: d.maybe(Self::time),
                io: d.maybe(Self::bytes),
            }),
            goals: Vec::from_iter(
                self.maybe(|d| Target::Response { within: d.time(), percent: d.number() }.into()),
            ),
        }
    }

    fn throttle(&mut self) -> ThrottleSpec {
        ThrottleSpec {
            name: self.text(),
            matching: self.tables(),
            exclude: self.tables(),
            workloads: self.texts(),
            per: self.per(),
            counts: self.pick(&[Counts::Requests, Counts::Cost, Counts::Awts]),
            limit_for: self.list(|d| (d.text(), d.limit())),
            manual_release: self.maybe(Self::flag),
            limit: self.limit(),
            over_limit: self.over_limit(),
            max_wait: self.maybe(Self::time),
            max_queued: self.maybe(Self::count),
            shared: self.flag(),
        }
    }

    fn exception(&mut self) -> ExceptionSpec {
        use ExceptionAction::*;
        let move_to = MoveTo(self.text());
        ExceptionSpec {
            name: self.text(),
            workloads: self.texts(),
            environments: self.texts(),
            qualify: self.time(),
            when: Thresholds {
                cpu: self.maybe(Self::time),
                io: self.maybe(Self::bytes),
                elapsed: self.maybe(Self::time),
                blocked: self.maybe(Self::time),
                spool: self.maybe(Self::bytes),
                cpu_skew: self.maybe(Self::number),
            },
            action: self.pick(&[Log, Abort, AbortSelects, move_to]),
        }
    }

    fn meter(&mut self) -> MeterSpec {
        MeterSpec {
            name: self.text(),
            matching: self.tables(),
            exclude: self.tables(),
            rate: self.varying(|d| d.maybe(Self::rate)),
            over_limit: self.over_limit(),
            qualify: self.time(),
            max_wait: self.maybe(Self::time),
            max_queued: self.maybe(Self::count),
            manual_release: self.maybe(Self::flag),
            shared: self.flag(),
        }
    }

    fn operand(&mut self) -> Operand {
        match self.0.random_range(0..4) {
            0 => Operand::Nested(self.condition().into()),
            _ => Operand::Event(self.text()),
        }
    }

    fn condition(&mut self) -> ConditionSpec {
        ConditionSpec {
            days: self.texts(),
            from: self.maybe(Self::time_of_day),
            to: self.maybe(Self::time_of_day),
            available_awts: self.maybe(|d| d.0.random()),
            awts_in_use: self.maybe(|d| d.0.random()),
            flow_control: self.maybe(Self::flag),
            amps: self.maybe(Self::count),
            same_amps: self.maybe(Self::flag),
            cpu_percent: self.maybe(Self::number),
            workload: self.maybe(Self::text),
            active: self.maybe(Self::count),
            queue_depth: self.maybe(Self::count),
            queue_time: self.maybe(Self::time),
            cpu_skew_percent: self.maybe(Self::number),
            arrivals: self.maybe(Self::rate),
            awt_wait: self.maybe(Self::time),
            missed_goal: self.maybe(|d| d.pick(&[MissedGoal::Response, MissedGoal::Throughput])),
            at_most: self.maybe(Self::flag),
            all: self.list(Self::operand),
            any: self.list(Self::operand),
            not: self.maybe(Self::operand),
        }
    }

    fn spec(&mut self) -> RulesetSpec {
        RulesetSpec {
            settings: self.settings(),
            workloads: self.list(Self::workload),
            throttles: self.list(Self::throttle),
            utility_limits: self.list(Self::throttle),
            partitions: self.list(|d| PartitionSpec {
                name: d.text(),
                share: d.varying(Self::number),
                fixed: d.varying(Self::flag),
                limit: d.maybe(Self::limit),
                over_limit: d.over_limit(),
            }),
            meters: self.list(Self::meter),
            session_limits: self.list(|d| SessionLimitSpec {
                name: d.text(),
                matching: d.tables(),
                exclude: d.tables(),
                per: d.per(),
                limit_for: d.list(|d| (d.text(), d.limit())),
                limit: d.limit(),
            }),
            filters: self.list(|d| FilterSpec {
                name: d.text(),
                matching: d.tables(),
                exclude: d.tables(),
                states: d.texts(),
                action: d.pick(&[FilterAction::Reject, FilterAction::Warn]),
            }),
            exceptions: self.list(Self::exception),
            events: self.list(|d| EventSpec {
                name: d.text(),
                when: d.maybe(Self::condition),
                average: d.time(),
                qualify: d.time(),
            }),
            health: self.list(|d| HealthSpec {
                name: d.text(),
                events: d.texts(),
                id: d.maybe(Self::count),
                min_duration: d.time(),
            }),
            environments: self.list(|d| EnvironmentSpec {
                name: d.text(),
                events: d.texts(),
                id: d.maybe(Self::count),
                priority: d.list(|d| (d.text(), d.priority())),
            }),
            states: self.list(|d| StateSpec {
                name: d.text(),
                environment: d.texts(),
                health: d.texts(),
                cells: d.list(|d| CellSpec { environment: d.texts(), health: d.texts() }),
            }),
        }
    }
}

#[test]
fn any_spec_comes_back_from_toml_and_from_json() {
    for seed in 0..300 {
        let spec = Draw(Xoshiro256PlusPlus::seed_from_u64(seed)).spec();
        let text = toml::to_string(&spec).unwrap();
        assert_eq!(RulesetSpec::from_toml(&text).as_ref(), Ok(&spec), "seed {seed}:\n{text}");
        let json = serde_json::to_string(&spec).unwrap();
        assert_eq!(serde_json::from_str::<RulesetSpec>(&json).unwrap(), spec, "seed {seed}");
    }
}

#[test]
fn defaults_are_left_out() {
    let text = "settings.event_interval = '60s'
                workload = { name = 'A', priority = 'medium', over_limit = 'delay' }";
    let written = toml::to_string(&RulesetSpec::from_toml(text).unwrap()).unwrap();
    assert_eq!(written, "[[workload]]\nname = \"A\"\n");
    assert_eq!(toml::to_string(&RulesetSpec::default()).unwrap(), "");
}
