//! An emulated x64 machine with Debian's kernel and no network. Packages are unpacked, never installed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use harness::run;

const KERNEL: &str = "linux-image-cloud-amd64";
const PROGRAMS: [&str; 2] = ["qemu-system-x86", "busybox-static"];
/// In the order that they load. A kernel has some built in.
const MODULES: &str = "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci \
    virtio_blk crc16 crc32c_generic mbcache jbd2 ext4";

pub struct Machine {
    packages: PathBuf,
}

fn files(folder: &Path, name: &str) -> Vec<PathBuf> {
    let found = run(Command::new("find")
        .arg(folder)
        .args(["-type", "f", "-name", name]));
    found.lines().map(Into::into).collect()
}

impl Machine {
    pub fn new() -> Result<Self> {
        let packages = harness::target_dir().join("guest-packages");
        if packages.exists() {
            return Ok(Self { packages });
        }
        let folder = tempfile::tempdir_in(harness::target_dir())?;
        let mut plan = Command::new("apt-get");
        let plan = run(plan
            .args(["install", "--simulate", "--no-install-recommends"])
            .args(PROGRAMS));
        let missing = plan
            .lines()
            .filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        let needs = run(Command::new("apt-cache").args(["depends", KERNEL]));
        let kernel = needs
            .lines()
            .find_map(|line| line.trim().strip_prefix("Depends: "));
        let mut names: Vec<_> = missing.chain(PROGRAMS).chain(kernel).collect();
        names.sort_unstable();
        names.dedup();
        run(Command::new("apt-get")
            .arg("download")
            .args(names)
            .current_dir(&folder));
        let unpacked = folder.path().join("unpacked");
        for package in files(folder.path(), "*.deb") {
            run(Command::new("dpkg-deb")
                .arg("-x")
                .args([&package, &unpacked]));
        }
        fs::rename(unpacked, &packages)?;
        Ok(Self { packages })
    }

    fn file(&self, name: &str) -> Result<PathBuf> {
        files(&self.packages, name)
            .pop()
            .with_context(|| format!("no package has {name}"))
    }

    fn busybox(&self) -> Result<PathBuf> {
        let mut found = files(&self.packages, "busybox").into_iter();
        found
            .find(|it| it.ends_with("bin/busybox"))
            .context("no package has busybox")
    }

    /// A command that boots it on a copy of `root`, runs its `cases.sh`, and prints the console.
    pub fn boot(&self, root: &Path, scratch: &Path) -> Result<Command> {
        for folder in [
            "bin",
            "dev",
            "proc",
            "sys",
            "tmp",
            "lib/x86_64-linux-gnu",
            "lib64",
        ] {
            fs::create_dir_all(root.join(folder))?;
        }
        fs::copy(self.busybox()?, root.join("bin/busybox"))?;
        copy_system_libraries(root)?;
        let disk = scratch.join("disk");
        run(Command::new("mkfs.ext4")
            .args(["-q", "-d"])
            .args([root, &disk])
            .arg("2G"));

        let mut qemu = Command::new(self.file("qemu-system-x86_64")?);
        let libraries = ["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"];
        qemu.env(
            "LD_LIBRARY_PATH",
            std::env::join_paths(libraries.map(|it| self.packages.join(it)))?,
        );
        qemu.env(
            "QEMU_MODULE_DIR",
            self.packages.join(libraries[0]).join("qemu"),
        );
        for firmware in ["usr/share/qemu", "usr/share/seabios"] {
            qemu.arg("-L").arg(self.packages.join(firmware));
        }
        let machine = "-accel tcg -cpu Nehalem -smp 1 -m 1024 -nic none -vga none -display none \
            -serial stdio -no-reboot";
        qemu.args(machine.split(' '))
            .args(["-append", "console=ttyS0 quiet loglevel=1 panic=-1"]);
        qemu.arg("-kernel").arg(self.file("vmlinuz-*")?);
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
            for module in files(&self.packages, &format!("{name}.ko*")) {
                let name = module.file_name().unwrap_or_default().display();
                fs::copy(&module, folder.join(format!("modules/{order:02}-{name}")))?;
            }
        }
        fs::copy(self.busybox()?, folder.join("busybox"))?;
        fs::write(folder.join("init"), include_str!("init.sh"))?;
        fs::set_permissions(folder.join("init"), fs::Permissions::from_mode(0o755))?;
        let pack = r#"find . | ./busybox cpio -o -H newc >"$0""#;
        run(Command::new("sh")
            .args(["-c", pack])
            .arg(&archive)
            .current_dir(folder));
        Ok(archive)
    }
}

/// Those that the programs and libraries under `root` load.
fn copy_system_libraries(root: &Path) -> Result<()> {
    let programs = ["*.so", "dotnet*", "createdump"].map(|name| files(root, name));
    let listed = Command::new("ldd").args(programs.concat()).output()?.stdout;
    let listed = String::from_utf8_lossy(&listed);
    let paths = listed
        .lines()
        .filter(|line| line.starts_with('\t'))
        .flat_map(str::split_whitespace);
    for library in paths
        .map(Path::new)
        .filter(|it| it.is_absolute() && !it.starts_with(root))
    {
        let folder = match library.starts_with("/lib64") {
            true => "lib64",
            false => "lib/x86_64-linux-gnu",
        };
        fs::copy(
            library,
            root.join(folder)
                .join(library.file_name().unwrap_or_default()),
        )?;
    }
    Ok(())
}
