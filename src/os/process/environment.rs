//! The few variables of a process that decide whether it can be reached.
//!
//! An environment holds secrets, so nothing here gives out a value but paths.

use std::path::PathBuf;

/// As it was when the process started, which is when the runtime read it.
#[derive(Clone, Default)]
pub(crate) struct Environment(String);

impl Environment {
    pub fn of(pid: u32) -> Option<Self> {
        super::proc_text(pid, "environ").map(Self)
    }

    /// From what the runtime lists at its diagnostics port.
    #[cfg(can_fork)]
    pub fn listed(variables: &[(String, String)]) -> Self {
        Self(
            variables
                .iter()
                .map(|(name, value)| format!("{name}={value}\0"))
                .collect(),
        )
    }

    /// The ports that the runtime connects to or listens at, beside its default one.
    #[cfg(can_fork)]
    pub fn ports(&self) -> impl Iterator<Item = PathBuf> {
        let ports = self
            .setting("DiagnosticPorts")
            .map_or("", |it| it.1)
            .split(';');
        ports.filter_map(|port| Some(port.split(',').next()?.into()))
    }

    /// How many notification-only profilers it names for its start.
    #[cfg(can_fork)]
    pub fn notification_profilers(&self) -> usize {
        let get = |name| {
            ["DOTNET", "CORECLR"]
                .iter()
                .find_map(|it| self.get(&format!("{it}_{name}")))
        };
        let is_on = get("ENABLE_NOTIFICATION_PROFILERS")
            .and_then(number)
            .is_some_and(|it| it != 0);
        let list = get("NOTIFICATION_PROFILERS")
            .filter(|_| is_on)
            .unwrap_or_default();
        list.split(';').filter(|entry| entry.contains('=')).count()
    }

    fn get(&self, name: &str) -> Option<&str> {
        let mut entries = self.0.split('\0');
        entries.find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn temp_folder(&self) -> PathBuf {
        let configured = self.get("TMPDIR").filter(|folder| !folder.is_empty());
        configured.unwrap_or("/tmp").into()
    }

    /// A runtime setting's variable and value. The current prefix wins over the old one.
    fn setting(&self, setting: &str) -> Option<(String, &str)> {
        ["DOTNET_", "COMPlus_"].iter().find_map(|prefix| {
            let name = format!("{prefix}{setting}");
            let value = self.get(&name)?;
            Some((name, value))
        })
    }

    /// The variable that sets `setting` to 0.
    #[cfg_attr(all(windows, not(test)), expect(dead_code))]
    pub fn turning_off(&self, setting: &str) -> Option<String> {
        let (name, value) = self.setting(setting)?;
        (number(value) == Some(0)).then_some(name)
    }

    /// The variable that makes the runtime wait at its start for a tool to resume it.
    pub fn suspending(&self) -> Option<String> {
        let waits = |port: &str| {
            let mut tags = port.split(',').skip(1);
            !port.is_empty() && !tags.any(|tag| tag.trim().eq_ignore_ascii_case("nosuspend"))
        };
        let ports = self.setting("DiagnosticPorts");
        let default = self.setting("DefaultDiagnosticPortSuspend");
        (ports.filter(|(_, ports)| ports.split(';').any(waits)))
            .or(default.filter(|(_, value)| number(value).is_some_and(|flag| flag != 0)))
            .map(|(name, _)| name)
    }
}

/// The runtime's numbers are hexadecimal, and it ignores a value that is not a number.
fn number(value: &str) -> Option<u32> {
    u32::from_str_radix(value.trim().trim_start_matches("0x"), 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(entries: &str) -> Environment {
        Environment(entries.replace(' ', "\0"))
    }

    #[test]
    fn a_setting_is_off_only_where_the_runtime_reads_it_as_zero() {
        for (entries, expected) in [
            ("DOTNET_X=00", Some("DOTNET_X")),
            ("A=1 COMPlus_X=0", Some("COMPlus_X")),
            ("COMPlus_X=0 DOTNET_X=1", None),
            ("DOTNET_X=false", None),
            ("DOTNET_X_Y=0 A=DOTNET_X=0", None),
        ] {
            assert_eq!(environment(entries).turning_off("X").as_deref(), expected);
        }
    }

    #[test]
    fn a_port_suspends_unless_it_says_otherwise() {
        let suspends = |ports| environment(&format!("DOTNET_DiagnosticPorts={ports}")).suspending();
        assert!(suspends("/a,nosuspend;/b").is_some());
        assert!(suspends("/a,connect,NoSuspend;").is_none());
    }
}
