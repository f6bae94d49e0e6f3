//! The check that predicts a snapshot.

use super::{ANSWER_LIMIT, Finding, note, passed, skipped};
use crate::{
    capture::{
        Peer, block_on,
        snapshot::{
            Patient,
            readiness::{self, Lack},
            what_fits,
        },
    },
    clr,
    context::Context,
    ipc::Endpoint,
    os::process,
};

/// With whether a snapshot and a survey are likely to succeed.
pub(super) fn check(pid: u32, endpoint: &Endpoint, context: &Context) -> ([bool; 2], Finding) {
    let peer = Peer {
        endpoint: endpoint.clone(),
        timeout: ANSWER_LIMIT,
    };
    let patient = match block_on(context.cancel.unless_raised(Patient::ask(peer))) {
        Ok(patient) => patient,
        Err(error) => return ([false; 2], skipped(&error.to_string())),
    };
    let mut readiness = readiness::check(&patient).map(|()| patient.major_version());
    if process::proc_id(pid).is_some() && !process::is_closed_to_us(pid) {
        readiness = readiness.and_then(|_| Ok(readiness::runtime_of(pid)?.major_version()));
    }
    let version = match readiness {
        Ok(version) => version,
        Err(Lack { what, remedy }) => {
            return (
                [false; 2],
                note(&format!("No snapshot can be taken: {what}."), remedy),
            );
        }
    };
    if let fits @ [false, can_survey] = what_fits(pid) {
        let remedy = match can_survey {
            true => "Take a survey, or raise the process's memory limit.",
            false => "Raise the process's memory limit.",
        };
        return (
            fits,
            note("Memory may be too short for a snapshot.", remedy),
        );
    }
    let finding = match readiness::check_own_helper(pid) {
        Err(Lack { what, remedy }) => note(
            &format!("The process cannot take snapshots of itself: {what}."),
            remedy,
        ),
        Ok(()) if clr::needs_probing(version) => note(
            &format!("Snapshots have not been tested on .NET {version} with this C library."),
            "Try one: it checks the runtime's layouts first, and fails where they differ.",
        ),
        Ok(())
            if process::children_named(pid, "mi-frozen-copy")
                .next()
                .is_some() =>
        {
            passed("A snapshot can be taken, after the one that is being read.")
        }
        Ok(()) => passed("A snapshot can be taken."),
    };
    ([true; 2], finding)
}
