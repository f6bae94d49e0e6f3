//! How much each group holds, and how much of that is new.
//!
//! An object belongs to the first group that reaches it, so groups never overlap. Together they gain
//! no more of a family than the heap did, though the heap as a whole may have shrunk.

use std::collections::BTreeMap;

use super::{FamilyId, Group, Holders, Members, reach::Reach};
use crate::analysis::Total;

/// What a group has of one family.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub family: FamilyId,
    pub held: Total,
    pub gained_bytes: u64,
}

/// What a group holds of one family, and what its new items would account for if all weighed alike.
#[derive(Clone, Copy, Default)]
struct Claim {
    held: Total,
    objects: f64,
    bytes: f64,
}

impl Holders<'_> {
    /// For each group. `gained` is by family.
    pub(super) fn shares(
        &self,
        (members, reach): (&Members, &Reach),
        groups: &[Group],
        gained: &[Total],
    ) -> Vec<Vec<Share>> {
        let mut claims = BTreeMap::<FamilyId, BTreeMap<usize, Claim>>::new();
        for &(mask, family, total) in &reach.cells {
            let holding = groups.iter().enumerate().find_map(|(place, group)| {
                Some((
                    place,
                    *group
                        .members
                        .iter()
                        .find(|&&index| mask >> index & 1 != 0)?,
                ))
            });
            if let Some((place, index)) = holding {
                let claim = claims.entry(family).or_default().entry(place).or_default();
                let new_share = members.candidates[index].new_share();
                claim.held += total;
                claim.objects += total.count as f64 * new_share;
                claim.bytes += total.bytes as f64 * new_share;
            }
        }
        let mut shares = vec![Vec::new(); groups.len()];
        for (family, of_groups) in claims {
            let claims: Vec<Claim> = of_groups.values().copied().collect();
            let granted = grant(
                &claims,
                self.families[family].total,
                gained[family as usize],
            );
            for ((place, Claim { held, .. }), bytes) in of_groups.into_iter().zip(granted) {
                let gained_bytes = (bytes as u64).min(held.bytes);
                shares[place].push(Share {
                    family,
                    held,
                    gained_bytes,
                });
            }
        }
        shares
    }
}

/// Divides what a family gained among its claims. Each first gets its new objects at the size of the
/// average new one, so that one old, large item does not take another holder's growth.
fn grant(claims: &[Claim], family: Total, gained: Total) -> Vec<f64> {
    let held: u64 = claims.iter().map(|claim| claim.held.bytes).sum();
    let claimed: f64 = claims.iter().map(|claim| claim.bytes).sum();
    // Even if all of the family that is elsewhere were new, this much is new here.
    let least = gained
        .bytes
        .saturating_sub(family.bytes.saturating_sub(held));
    let granted = claimed.clamp(least as f64, gained.bytes as f64);
    if granted >= claimed {
        return claims
            .iter()
            .map(|claim| claim.bytes * (granted / claimed.max(1.0)))
            .collect();
    }
    let average = gained.bytes as f64 / gained.count.max(1) as f64;
    let plausible = |claim: &Claim| claim.bytes.min(claim.objects * average);
    let first: f64 = claims.iter().map(plausible).sum();
    let part = |claim: &Claim| match granted < first {
        true => plausible(claim) * granted / first,
        false => {
            plausible(claim)
                + (claim.bytes - plausible(claim)) * (granted - first) / (claimed - first)
        }
    };
    claims.iter().map(part).collect()
}
