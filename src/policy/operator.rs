//! Who someone is, and what `people` lets them do.

use serde::{Deserialize, Serialize};

use super::{People, Policy, Role};
use crate::handoff::{Code, Labels, Refusal};

/// The scope that names a pod's namespace. On a hub only Kubernetes gives it a value.
pub const NAMESPACE: &str = "namespace";

/// Someone whom handback itself has identified: by a sign-in, or by a chat's word on who pressed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Person {
    /// What records call them.
    pub name: String,
    /// Only an address that the provider has verified.
    pub email: Option<String>,
    pub groups: Vec<String>,
    /// A hub without a key has named them, as anyone with the operator token could have.
    #[serde(skip)]
    pub is_unproven: bool,
}

impl Person {
    pub fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    fn has_address(&self, address: &str) -> bool {
        // Unicode's folding would make the Kelvin sign a `k`, and one address another's.
        self.email.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(address.trim()))
    }

    fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group.trim())
    }

    /// Whether a rule's `approvers` name one of their groups, or their address.
    pub fn is_among(&self, approvers: &[String]) -> bool {
        approvers.iter().any(|approver| self.is_in(approver) || self.has_address(approver))
    }

    fn fits(&self, entry: &People) -> bool {
        entry.group.as_ref().is_some_and(|group| self.is_in(group))
            || entry.email.as_ref().is_some_and(|address| self.has_address(address))
    }
}

/// A role, for whatever has all the labels of the scope.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ScopedRole {
    pub role: Role,
    pub scope: Labels,
}

/// Whoever calls the operator's API.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Operator {
    /// `None` for the operator token.
    pub person: Option<Person>,
    /// One for each entry of `people` that fits.
    pub roles: Vec<ScopedRole>,
}

impl Operator {
    /// The operator token, or a hub, which has checked the role of the person that it names.
    pub fn admin(person: Option<Person>) -> Self {
        Self { person, roles: vec![ScopedRole { role: Role::Admin, scope: Labels::new() }] }
    }

    pub fn name(&self) -> Option<&str> {
        self.person.as_ref().map(|person| &*person.name)
    }

    /// Where they have at least this role. An empty scope is everywhere.
    pub fn scopes(&self, role: Role) -> Vec<&Labels> {
        self.roles.iter().filter(|own| own.role >= role).map(|own| &own.scope).collect()
    }

    /// Whether they have at least this role over something whose `scope` is `labels`.
    pub fn may(&self, role: Role, labels: &Labels) -> bool {
        let has = |(name, value): (&String, &String)| labels.get(name) == Some(value);
        self.roles.iter().any(|own| own.role >= role && own.scope.iter().all(has))
    }

    pub fn may_everywhere(&self, role: Role) -> bool {
        self.may(role, &Labels::new())
    }

    /// What is beyond all their scopes is refused as `unknown`, as if it were not there.
    pub fn check(&self, role: Role, labels: &Labels, unknown: Refusal) -> Result<(), Refusal> {
        if !self.may(Role::Watcher, labels) {
            return Err(unknown);
        }
        if !self.may(role, labels) {
            return Err(role.is_needed());
        }
        Ok(())
    }
}

impl Role {
    pub fn is_needed(self) -> Refusal {
        Code::Forbidden.because(match self {
            Self::Watcher => "you have no role; ask an admin to add you to `people` in the policy",
            Self::Responder => "this needs the role responder",
            Self::Admin => "this needs the role admin",
        })
    }
}

impl Policy {
    /// Someone in no entry of `people` has no role.
    pub fn operator(&self, person: Person) -> Operator {
        let entries = self.people.iter().filter(|entry| person.fits(entry));
        let mut roles: Vec<_> = entries
            .map(|entry| ScopedRole { role: entry.role, scope: entry.scope.clone() })
            .collect();
        roles.sort();
        roles.dedup();
        Operator { person: Some(person), roles }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PEOPLE: &str = "people:
  - { group: billing, role: responder, scope: { team: billing, env: live } }
  - { group: staff, role: watcher }
  - { email: Kim@example.com, role: admin, scope: { team: support } }";

    fn operator(groups: &[&str], email: Option<&str>) -> Operator {
        let groups = groups.iter().map(|group| group.to_string()).collect();
        let person = Person { email: email.map(Into::into), groups, ..Person::default() };
        Policy::parse(PEOPLE).unwrap().operator(person)
    }

    fn labels(pairs: &[(&str, &str)]) -> Labels {
        pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    #[test]
    fn each_role_keeps_to_its_own_scope() {
        let both = operator(&["billing", "staff"], None);
        let live = labels(&[("team", "billing"), ("env", "live"), ("zone", "a")]);
        assert!(both.may(Role::Responder, &live) && !both.may(Role::Admin, &live));
        for other in [labels(&[("team", "billing")]), labels(&[("team", "support")]), labels(&[])] {
            assert!(both.may(Role::Watcher, &other) && !both.may(Role::Responder, &other));
        }
    }

    #[test]
    fn an_address_fits_in_any_case_and_a_group_only_as_written() {
        let support = labels(&[("team", "support")]);
        assert!(operator(&[], Some("kim@EXAMPLE.com")).may(Role::Admin, &support));
        assert!(operator(&[], Some("\u{212a}im@example.com")).roles.is_empty());
        assert!(operator(&["Staff", "kim@example.com"], None).roles.is_empty());
    }
}
