//! The things about a request that a rule can test, and the values that a log has for them.

use std::net::Ipv4Addr;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use ampgate::file::TimeSpan;
use ampgate::ruleset::MAX_NAME_CHARS;
use ampgate_classify::{Case, Field, Fields, Query, Source, TargetKind, UtilityKind};
use foldhash::HashMap;
use itertools::Itertools;

use super::round::truncated;
use crate::by_name::ByName;

/// The fields in the order in which a person would rather write a rule on them.
const PREFERRED: [Field; 18] = [
    Field::Profile,
    Field::Account,
    Field::User,
    Field::Application,
    Field::QueryBand,
    Field::ClientId,
    Field::Ip,
    Field::Utility,
    Field::Statement,
    Field::AllAmp,
    Field::EstimatedTime,
    Field::Targets,
    Field::FullScan,
    Field::Join,
    Field::FinalRows,
    Field::StepRows,
    Field::TablePercent,
    Field::Amps,
];
/// Numbers that agree in this many digits are one value, so no threshold falls between them.
const DIGITS: u32 = 3;
/// A pattern stands for at least this many names.
const LEAST_FAMILY: usize = 3;
/// An attribute with no more values than this is never taken for an identifier of requests.
const FEW_VALUES: usize = 20;
/// The units of a [`Field::TablePercent`] in one percent.
pub(super) const PER_PERCENT: f64 = 1000.0;

/// An index into [`Attributes::values`].
pub(super) type ValueId = u32;

/// A key of a `match` table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Field(Field),
    /// One name of the query band, as an index into [`Attributes::band_names`].
    Band(usize),
    Target(TargetKind),
}

impl Key {
    pub(super) fn field(self) -> Field {
        match self {
            Self::Field(field) => field,
            Self::Band(_) => Field::QueryBand,
            Self::Target(_) => Field::Targets,
        }
    }

    /// Returns the place of the key's field among those on which a rule is best written.
    pub(super) fn rank(self) -> usize {
        PREFERRED.iter().position(|&field| field == self.field()).unwrap_or(PREFERRED.len())
    }

    pub(super) fn is_number(self) -> bool {
        use Field::{Amps, EstimatedTime, FinalRows, StepRows, TablePercent};
        matches!(self.field(), Amps | EstimatedTime | FinalRows | StepRows | TablePercent)
    }

    /// Whether one request can have several values.
    pub(super) fn is_list(self) -> bool {
        matches!(self.field(), Field::Targets | Field::Join)
    }

    /// Whether one table cannot test both keys. The kinds of object share one list.
    pub(super) fn clashes_with(self, other: Self) -> bool {
        self == other || matches!((self, other), (Self::Target(_), Self::Target(_)))
    }
}

/// One way to test a key.
#[derive(Debug)]
pub(super) struct Attribute {
    pub key: Key,
    /// Whether each value stands for a family of names: a pattern such as `etl_*`, a block of
    /// addresses, an account's name, or all the variants of a utility.
    pub is_family: bool,
    /// Its values. Numbers are in rising order.
    pub values: Range<ValueId>,
}

/// A name, or some numbers that are all but equal.
#[derive(Debug, Clone)]
pub(super) struct Value {
    /// The name as a ruleset writes it. It is empty for numbers.
    pub text: Arc<str>,
    /// The least and the greatest of the numbers. A time is in nanoseconds.
    pub numbers: RangeInclusive<u64>,
}

/// Every attribute that a log gives, with the preferred ones first.
#[derive(Debug, Default)]
pub(super) struct Attributes {
    pub all: Vec<Attribute>,
    pub values: Vec<Value>,
    pub band_names: Vec<Arc<str>>,
}

impl Attributes {
    fn push(&mut self, key: Key, is_family: bool, values: impl Iterator<Item = Value>) -> ValueId {
        let first = self.values.len() as ValueId;
        self.values.extend(values);
        self.all.push(Attribute { key, is_family, values: first..self.values.len() as ValueId });
        first
    }
}

/// Numbers the values of requests as they are met. The numbers are provisional.
pub(super) struct AttributesBuilder {
    case: Case,
    keys: HashMap<Key, Seen>,
    band_names: ByName<()>,
    count: u32,
}

/// The provisional numbers of one key's values.
struct Seen {
    names: ByName<u32>,
    /// The numbers by their leading digits. A round number is kept apart from those just above it,
    /// because a bound includes its end.
    numbers: HashMap<(u64, bool), (RangeInclusive<u64>, u32)>,
}

impl Seen {
    fn new(case: Case) -> Self {
        Self { names: ByName::new(case), numbers: HashMap::default() }
    }
}

impl AttributesBuilder {
    pub(super) fn new(case: Case) -> Self {
        Self { case, keys: HashMap::default(), band_names: ByName::default(), count: 0 }
    }

    /// Returns how many provisional numbers there are.
    pub(super) fn count(&self) -> usize {
        self.count as usize
    }

    /// Adds to `ids` the values that depend on the source and the query band alone.
    pub(super) fn add_source(&mut self, source: &Source, query: &Query, ids: &mut Vec<u32>) {
        for field in Field::ALL.into_iter().filter(|&field| !source.unknown.contains(field)) {
            ids.extend(source.name(field).map(|name| self.name(Key::Field(field), name)));
        }
        ids.extend(source.ip.map(|ip| self.name(Key::Field(Field::Ip), &ip.to_string())));
        let levels = [&query.band, &source.session_band, &source.profile_band];
        let pairs = levels.into_iter().flat_map(|band| band.iter());
        let pairs = pairs.map(|(name, value)| (self.band_names.index(name, || ()), value));
        for (name, value) in pairs.unique_by(|pair| pair.0).collect_vec() {
            ids.push(self.name(Key::Band(name), value));
        }
    }

    /// Adds to `ids` the values of what a request asks.
    pub(super) fn add_query(&mut self, query: &Query, ids: &mut Vec<u32>) {
        let is_known =
            |field: Field| !(query.unknown.contains(field) || field.is_of_plan() && query.is_job());
        let flag = |is_true| if is_true { "true" } else { "false" };
        let utility = query.utility.map(|family| {
            let variant = family.variants().contains(&query.variant).then_some(query.variant);
            UtilityKind { family, variant }.to_string()
        });
        let words = [
            (Field::Statement, query.statement.map(|statement| statement.name())),
            (Field::Utility, utility.as_deref()),
            (Field::AllAmp, Some(flag(query.all_amp))),
            (Field::FullScan, Some(flag(query.full_scan))),
        ];
        let joins = query.joins.iter().map(|join| (Field::Join, Some(join.name())));
        for (field, word) in words.into_iter().chain(joins).filter(|pair| is_known(pair.0)) {
            ids.extend(word.map(|word| self.name(Key::Field(field), word)));
        }
        for target in &query.targets {
            ids.push(self.name(Key::Target(target.kind), &target.name));
            if let Some((database, _)) = target.name.split_once('.') {
                ids.push(self.name(Key::Target(TargetKind::Database), database));
            }
        }
        let numbers = [
            (Field::EstimatedTime, nanos(query.estimated_time)),
            (Field::FinalRows, query.final_rows),
            (Field::StepRows, query.step_rows),
            (Field::Amps, query.amps.into()),
            (Field::TablePercent, (query.table_percent.min(100.0) * PER_PERCENT).ceil() as u64),
        ];
        for (field, number) in numbers.into_iter().filter(|pair| is_known(pair.0)) {
            ids.push(self.number(field, number));
        }
    }

    fn name(&mut self, key: Key, name: &str) -> u32 {
        let names = &mut self.keys.entry(key).or_insert_with(|| Seen::new(self.case)).names;
        *names.get_or_insert_with(name, || next(&mut self.count))
    }

    fn number(&mut self, field: Field, number: u64) -> u32 {
        let leading = truncated(number, DIGITS);
        let numbers =
            &mut self.keys.entry(Key::Field(field)).or_insert_with(|| Seen::new(self.case)).numbers;
        let entry = numbers.entry((leading, number > leading));
        let (range, id) = entry.or_insert_with(|| (number..=number, next(&mut self.count)));
        *range = number.min(*range.start())..=number.max(*range.end());
        *id
    }

    /// Returns the attributes, and the values for which each provisional number stands. `requests`
    /// says how many requests had each number. The `banned` fields are left out.
    pub(super) fn finish(
        self,
        requests: &[u64],
        banned: Fields,
    ) -> (Attributes, Vec<Vec<ValueId>>) {
        let band_names = self.band_names.entries.into_iter().map(|(name, ())| name).collect_vec();
        let is_allowed = |key: Key| match key {
            _ if banned.contains(key.field()) => false,
            Key::Band(name) => is_writable(&band_names[name]),
            _ => true,
        };
        let keys = self.keys.into_iter().filter(|(key, _)| is_allowed(*key));
        let keys = keys.sorted_by_key(|&(key, _)| match key {
            Key::Field(_) => (key.rank(), 0),
            Key::Band(name) => (key.rank(), name),
            Key::Target(kind) => (key.rank(), kind as usize),
        });
        let mut attributes = Attributes { band_names, ..Attributes::default() };
        let mut finals = vec![Vec::new(); self.count as usize];
        for (key, Seen { names, numbers }) in keys {
            if key.is_number() {
                let numbers = numbers.into_values().sorted_by_key(|(range, _)| *range.start());
                let (ranges, ids): (Vec<_>, Vec<_>) = numbers.unzip();
                let values = ranges.into_iter().map(|numbers| Value { text: "".into(), numbers });
                let first = attributes.push(key, false, values);
                ids.iter().zip(first..).for_each(|(&id, value)| finals[id as usize].push(value));
                continue;
            }
            let families = families(key, &names.entries, self.case);
            for (is_family, names) in [(false, Some(names.entries)), (true, families)] {
                let Some(names) = names else { continue };
                let mut distinct = ByName::<Vec<u32>>::new(self.case);
                for (name, id) in names {
                    if is_writable(&name) && (is_family || !name.contains(['*', '?'])) {
                        distinct.get_or_insert_with(&name, Vec::new).push(id);
                    }
                }
                let (names, ids): (Vec<_>, Vec<_>) = distinct.entries.into_iter().unzip();
                let total: u64 = ids.iter().flatten().map(|&id| requests[id as usize]).sum();
                // A list of values that seldom recur, such as job numbers, is of no use tomorrow.
                let is_identifier = names.len() > FEW_VALUES.max(total as usize / 2);
                if is_identifier && key.field() > Field::Application {
                    continue;
                }
                let value = |name: Arc<str>| Value { text: name.trim().into(), numbers: 0..=0 };
                let first = attributes.push(key, is_family, names.into_iter().map(value));
                for (ids, value) in ids.iter().zip(first..) {
                    ids.iter().for_each(|&id| finals[id as usize].push(value));
                }
            }
        }
        (attributes, finals)
    }
}

fn next(count: &mut u32) -> u32 {
    *count += 1;
    *count - 1
}

/// Returns a time in nanoseconds, up to the most that a ruleset can hold.
pub(super) fn nanos(time: Duration) -> u64 {
    time.min(TimeSpan::MAX).as_nanos() as u64
}

fn is_writable(name: &str) -> bool {
    !name.trim().is_empty()
        && !name.contains(char::is_control)
        && name.chars().count() <= MAX_NAME_CHARS
}

/// Replaces each name by its family's, unless no name has a family. A name that has none stays.
fn families(key: Key, names: &[(Arc<str>, u32)], case: Case) -> Option<Vec<(Arc<str>, u32)>> {
    type FamilyOf<'a> = Box<dyn Fn(&str) -> Option<String> + 'a>;
    let family_of: FamilyOf = match key.field() {
        Field::Utility => Box::new(|name| Some(name.split_once('/')?.0.into())),
        Field::Account => Box::new(|name| {
            let source = Source { account: Some(name.into()), ..Source::default() };
            let own = source.account_name().filter(|own| !own.contains(['*', '?']))?;
            (own.trim() != name.trim()).then(|| own.into())
        }),
        Field::Ip => {
            let sizes = names.iter().filter_map(|(name, _)| block(name)).counts();
            Box::new(move |name| block(name).filter(|block| sizes[block] >= LEAST_FAMILY))
        }
        field if field.is_source() => {
            let sorted = names.iter().map(|(name, _)| case.key(name)).sorted().collect_vec();
            let stems = names.iter().filter_map(|(name, _)| stem(name));
            let mut sizes = stems.map(|stem| case.key(stem)).counts();
            // `an*` cannot stand for `an1`, `an2` and `an3` if it also matches `ann`.
            sizes.retain(|stem, size| {
                let from = &sorted[sorted.partition_point(|name| name < stem)..];
                *size >= LEAST_FAMILY && from.partition_point(|it| it.starts_with(&**stem)) == *size
            });
            Box::new(move |name| {
                let stem = stem(name).filter(|stem| sizes.contains_key(&case.key(stem)))?;
                Some(format!("{stem}*"))
            })
        }
        _ => return None,
    };
    names.iter().find_map(|(name, _)| family_of(name))?;
    let with_family = |(name, id): &(Arc<str>, u32)| {
        let own = || (!name.contains(['*', '?'])).then(|| name.clone());
        Some((family_of(name).map(Arc::from).or_else(own)?, *id))
    };
    Some(names.iter().filter_map(with_family).collect())
}

fn block(address: &str) -> Option<String> {
    let [a, b, c, _] = address.parse::<Ipv4Addr>().ok()?.octets();
    Some(format!("{a}.{b}.{c}.0/24"))
}

/// Returns a name's first word, if a digit or a separator follows it. A separator is included.
fn stem(name: &str) -> Option<&str> {
    let name = name.trim();
    match name.char_indices().find(|(_, letter)| !letter.is_alphabetic())? {
        (0, _) => None,
        (end, '_' | '-' | '.') => Some(&name[..=end]),
        (end, letter) => letter.is_ascii_digit().then(|| &name[..end]),
    }
}
