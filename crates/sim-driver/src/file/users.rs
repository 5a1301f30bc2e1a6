//! The `[[user]]` and `[[profile]]` tables, and the spool limits that follow from them.

use std::collections::BTreeMap;

use ampgate::ConfigError;
use ampgate::file::Size;
use ampgate_classify::{QueryBand, Source, fold};
use serde::Deserialize;

use super::value::{Band, Tables, band, name, optional_name};
use crate::model::check::{Checked, each};

/// The settings that all users of a profile have in common.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ProfileKeys {
    /// The profile's name.
    name: String,
    /// The spool limit of each of the profile's users. It takes precedence over a user's own.
    spool: Option<Size>,
    /// The profile's query band, which session and transaction bands override.
    query_band: Option<Band>,
}

/// A database user.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct UserKeys {
    /// The user's name. It also covers the numbered users that `users` makes from it.
    name: String,
    /// The profile of those of the user's requests that name none.
    profile: Option<String>,
    /// The account string of those of the user's requests that name none.
    account: Option<String>,
    /// The spool limit over the whole system, for all the user's requests together.
    spool: Option<Size>,
}

#[derive(Default)]
struct Profile {
    spool: Option<Size>,
    band: QueryBand,
}

/// Every user and profile that the file names anywhere, by folded name.
#[derive(Default)]
pub(super) struct Users {
    profiles: BTreeMap<String, Profile>,
    declared: BTreeMap<String, UserKeys>,
    /// The users who send requests. Each has the first profile that it or its requests name.
    active: BTreeMap<String, UserKeys>,
}

fn declare<T>(known: &mut BTreeMap<String, T>, what: &str, written: &str, value: T) -> Checked {
    if known.insert(fold(&name("name", written)?).into(), value).is_some() {
        let message = format!("the {what} `{written}` is defined twice");
        return Err(ConfigError::new(message).under("name"));
    }
    Ok(())
}

impl Users {
    pub(super) fn new(profiles: &Tables<ProfileKeys>, users: &Tables<UserKeys>) -> Checked<Self> {
        let mut all = Self::default();
        each("profile", &**profiles, |keys| {
            let levels = band(&keys.query_band)?;
            let levels = [levels.transaction, levels.session, levels.profile];
            let band = levels.iter().flat_map(QueryBand::iter).collect();
            declare(&mut all.profiles, "profile", &keys.name, Profile { spool: keys.spool, band })
        })?;
        each("user", &**users, |keys| {
            let profile = optional_name("profile", &keys.profile)?;
            let account = optional_name("account", &keys.account)?;
            let user = UserKeys { profile, account, ..UserKeys::clone(keys) };
            declare(&mut all.declared, "user", &keys.name, user)
        })?;
        Ok(all)
    }

    /// Fills in what `source` leaves to its user and its profile, and notes that the user sends
    /// requests. `family` is the user's name before `users` numbered it.
    pub(super) fn complete(&mut self, source: &mut Source, family: &str) {
        let declared = |name: &str| self.declared.get(&*fold(name));
        let declared = declared(&source.user).or(declared(family)).cloned().unwrap_or_default();
        source.profile = source.profile.take().or_else(|| declared.profile.clone());
        source.account = source.account.take().or_else(|| declared.account.clone());
        let active = self.active.entry(fold(&source.user).into()).or_insert(declared);
        if let Some(name) = &source.profile {
            active.profile.get_or_insert_with(|| name.clone());
            let profile = self.profiles.entry(fold(name).into()).or_default();
            if source.profile_band.is_empty() {
                source.profile_band = profile.band.clone();
            }
        }
    }

    pub(super) fn spool_limits(&self) -> Vec<(String, u64)> {
        let of_profile = |user: &UserKeys| self.profiles.get(&*fold(user.profile.as_ref()?))?.spool;
        let limit = |user: &UserKeys| of_profile(user).or(user.spool);
        self.active.iter().filter_map(|(name, user)| Some((name.clone(), limit(user)?.0))).collect()
    }

    /// Returns the folded name of a user that the file names elsewhere.
    pub(super) fn find(&self, name: &str) -> Checked<String> {
        let user = fold(name).into_owned();
        if self.active.contains_key(&user) || self.declared.contains_key(&user) {
            return Ok(user);
        }
        let unknown = ConfigError::unknown("user", name, self.active.keys());
        Err(ConfigError { message: format!("no request comes from the user `{user}`"), ..unknown })
    }

    pub(super) fn members(&self, profile: &str) -> Checked<Vec<String>> {
        let wanted = fold(profile);
        if !self.profiles.contains_key(&*wanted) {
            return Err(ConfigError::unknown("profile", profile, self.profiles.keys()));
        }
        let has_it =
            |user: &UserKeys| user.profile.as_deref().is_some_and(|own| fold(own) == wanted);
        let members = self.active.iter().filter(|(_, user)| has_it(user));
        Ok(members.map(|(name, _)| name.clone()).collect())
    }
}
