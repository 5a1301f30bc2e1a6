//! `[[user]]` and `[[profile]]`, and the spool limits that follow from them.

use std::collections::BTreeMap;

use ampgate::ConfigError;
use ampgate::file::{Size, Spanned};
use ampgate_classify::{QueryBand, Source, fold};
use serde::Deserialize;

use super::Tables;
use super::source::{self, Band};

/// What all users of a profile share.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ProfileKeys {
    /// The profile's name.
    name: Spanned<String>,
    /// The spool limit of each of its users apart. It takes precedence over a user's own.
    spool: Option<Size>,
    /// The profile's query band, which session and transaction bands override.
    query_band: Option<Band>,
}

/// A database user.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct UserKeys {
    /// The user's name. It also covers the numbered users that `users` makes from it.
    name: Spanned<String>,
    /// The profile of requests that name none.
    profile: Option<Spanned<String>>,
    /// The account of requests that name none.
    account: Option<Spanned<String>>,
    /// The spool limit over the whole system, shared by all the user's requests.
    spool: Option<Size>,
}

#[derive(Debug, Clone, Default)]
struct Profile {
    spool: Option<u64>,
    band: QueryBand,
}

#[derive(Debug, Clone, Default)]
struct User {
    profile: Option<String>,
    account: Option<String>,
    spool: Option<u64>,
}

/// Every user and profile that the file names anywhere, by folded name.
#[derive(Debug, Default)]
pub(super) struct Users {
    profiles: BTreeMap<String, Profile>,
    declared: BTreeMap<String, User>,
    /// Those who send requests, with the profile of their first that has one.
    active: BTreeMap<String, User>,
}

fn key(name: &str) -> String {
    fold(name).to_string()
}

fn declare<T>(
    known: &mut BTreeMap<String, T>,
    what: &str,
    name: &Spanned<String>,
    value: T,
) -> Result<(), ConfigError> {
    match known.insert(key(&source::name("name", name)?), value) {
        Some(_) => Err(name.error(format!("the {what} `{}` is defined twice", name.value))),
        None => Ok(()),
    }
}

impl Users {
    pub(super) fn new(
        profiles: Tables<ProfileKeys>,
        users: Tables<UserKeys>,
    ) -> Result<Self, ConfigError> {
        let mut all = Self::default();
        for keys in &profiles {
            let levels = source::band(keys.query_band.as_ref())?;
            let band = [levels.transaction, levels.session, levels.profile]
                .iter()
                .flat_map(QueryBand::iter)
                .collect();
            declare(
                &mut all.profiles,
                "profile",
                &keys.name,
                Profile { spool: keys.spool.map(|size| size.0), band },
            )?;
        }
        for keys in &users {
            let user = User {
                profile: source::optional_name("profile", &keys.profile)?,
                account: source::optional_name("account", &keys.account)?,
                spool: keys.spool.map(|size| size.0),
            };
            declare(&mut all.declared, "user", &keys.name, user)?;
        }
        Ok(all)
    }

    /// Fills in what `source` leaves to its user and its profile. `family` is the name before any numbering.
    pub(super) fn complete(&mut self, source: &mut Source, family: &str) {
        let declared =
            [&source.user, family].into_iter().find_map(|name| self.declared.get(&key(name)));
        let declared = declared.cloned().unwrap_or_default();
        source.profile = source.profile.take().or_else(|| declared.profile.clone());
        source.account = source.account.take().or_else(|| declared.account.clone());
        let active = self.active.entry(key(&source.user)).or_insert(declared);
        if let Some(name) = &source.profile {
            active.profile.get_or_insert_with(|| name.clone());
            let profile = self.profiles.entry(key(name)).or_default();
            if source.profile_band.is_empty() {
                source.profile_band = profile.band.clone();
            }
        }
    }

    pub(super) fn spool_limits(&self) -> Vec<(String, u64)> {
        let of_profile = |user: &User| self.profiles.get(&key(user.profile.as_ref()?))?.spool;
        let limit = |user: &User| of_profile(user).or(user.spool);
        self.active.iter().filter_map(|(name, user)| Some((name.clone(), limit(user)?))).collect()
    }

    /// Checks that an action names a user.
    pub(super) fn find(&self, name: &Spanned<String>) -> Result<String, ConfigError> {
        let user = key(name);
        if self.active.contains_key(&user) || self.declared.contains_key(&user) {
            return Ok(user);
        }
        let unknown = ConfigError::unknown("user", name, self.active.keys()).at(name.span());
        Err(ConfigError { message: format!("no request comes from the user `{user}`"), ..unknown })
    }

    /// The users who have this profile.
    pub(super) fn members(&self, profile: &Spanned<String>) -> Result<Vec<String>, ConfigError> {
        let wanted = key(profile);
        if !self.profiles.contains_key(&wanted) {
            return Err(
                ConfigError::unknown("profile", profile, self.profiles.keys()).at(profile.span())
            );
        }
        let follows = |user: &User| user.profile.as_deref().is_some_and(|name| key(name) == wanted);
        Ok(self
            .active
            .iter()
            .filter(|(_, user)| follows(user))
            .map(|(name, _)| name.clone())
            .collect())
    }
}
