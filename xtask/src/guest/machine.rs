//! An emulated machine with Debian's kernel and no network.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use harness::run;

use super::packages::{Packages, files};

/// In the order that they load. A kernel has some built in.
const MODULES: &str = "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci \
    virtio_blk crc16 crc32c_generic mbcache jbd2 ext4";

pub struct Machine {
    qemu: &'static str,
    flags: &'static str,
    console: &'static str,
    /// What runs here, and what runs in the guest.
    tools: Packages,
    system: Packages,
}

impl Machine {
    pub fn x64() -> Result<Self> {
        Ok(Self {
            qemu: "qemu-system-x86_64",
            // Its clock counts instructions, a billion to the second. By ours, a GC that waits for a
            // survey would meet a processor twenty times as slow as any real one.
            flags: "-cpu Nehalem -smp 1 -m 1024 -vga none -icount shift=0,sleep=off",
            console: "ttyS0",
            tools: Packages::tools("qemu-system-x86")?,
            system: Packages::system("amd64")?,
        })
    }

    pub fn arm64() -> Result<Self> {
        Ok(Self {
            qemu: "qemu-system-aarch64",
            flags: "-machine virt -cpu neoverse-n1 -smp 2 -m 1536",
            console: "ttyAMA0",
            tools: Packages::tools("qemu-system-arm")?,
            system: Packages::system("arm64")?,
        })
    }

    /// Boots it on a copy of `root`, and runs `script` there. Prints the console, and gives it too.
    pub fn run(&self, root: &Path, script: &str, scratch: &Path) -> Result<String> {
        fs::write(root.join("cases.sh"), script)?;
        let (mut guest, mut console) = (self.boot(root, scratch)?.spawn()?, String::new());
        for line in BufReader::new(guest.stdout.take().context("no console")?).lines() {
            let line = line?;
            println!("{line:.400}");
            console += &(line + "\n");
        }
        let status = guest.wait()?;
        ensure!(status.success(), "{} failed with {status}", self.qemu);
        Ok(console)
    }

    fn boot(&self, root: &Path, scratch: &Path) -> Result<Command> {
        for folder in ["bin", "dev", "proc", "sys", "tmp"] {
            fs::create_dir_all(root.join(folder))?;
        }
        fs::copy(self.system.busybox()?, root.join("bin/busybox"))?;
        self.system.copy_libraries(root)?;
        let disk = scratch.join("disk");
        run(Command::new("mkfs.ext4")
            .args(["-q", "-d"])
            .args([root, &disk])
            .arg("2G"));

        let mut qemu = Command::new(self.tools.file(self.qemu)?);
        let libraries = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"];
        qemu.env(
            "LD_LIBRARY_PATH",
            std::env::join_paths(libraries.map(|it| self.tools.0.join(it)))?,
        );
        qemu.env(
            "QEMU_MODULE_DIR",
            self.tools.0.join(libraries[0]).join("qemu"),
        );
        for firmware in ["usr/share/qemu", "usr/share/seabios"] {
            qemu.arg("-L").arg(self.tools.0.join(firmware));
        }
        let common = "-accel tcg -nic none -display none -serial stdio -no-reboot";
        qemu.args(common.split(' ').chain(self.flags.split(' ')));
        qemu.args([
            "-append",
            &format!("console={} quiet loglevel=1 panic=-1", self.console),
        ]);
        qemu.arg("-kernel").arg(self.system.file("vmlinuz-*")?);
        qemu.arg("-initrd").arg(self.initramfs(scratch)?);
        let disk = disk.display().to_string().replace(',', ",,");
        qemu.args([
            "-drive",
            &format!("file={disk},format=raw,if=virtio,cache=unsafe"),
        ]);
        qemu.stdin(Stdio::null()).stdout(Stdio::piped());
        Ok(qemu)
    }

    fn initramfs(&self, scratch: &Path) -> Result<PathBuf> {
        let (folder, archive) = (scratch.join("initramfs"), scratch.join("initramfs.cpio"));
        fs::create_dir_all(folder.join("modules"))?;
        for (order, name) in MODULES.split(' ').enumerate() {
            for module in files(&self.system.0, &format!("{name}.ko*")) {
                let name = module.file_name().unwrap_or_default().display();
                fs::copy(&module, folder.join(format!("modules/{order:02}-{name}")))?;
            }
        }
        fs::copy(self.system.busybox()?, folder.join("busybox"))?;
        fs::write(folder.join("init"), include_str!("init.sh"))?;
        fs::set_permissions(folder.join("init"), fs::Permissions::from_mode(0o755))?;
        let pack = r#"find . | "$1" cpio -o -H newc >"$0""#;
        run(Command::new("sh")
            .args(["-c", pack])
            .args([&archive, &self.tools.busybox()?])
            .current_dir(folder));
        Ok(archive)
    }
}
