//! The code of a live process: what is at each address, how its frames are laid out, and what to call it.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Seek},
    ops::Range,
    path::{Path, PathBuf},
    rc::Rc,
};

use rustc_hash::FxHashMap;

use super::{IS_ARM64, Layout, Rule, image::Image, managed};
use crate::{
    budget::{Budget, Charge},
    events::method::MethodCode,
    os::{
        process::{self, Mapping, View, files},
        read_at,
    },
    profile::labels,
};

const MOST_SITES: usize = 1 << 16;
const VDSO: &str = "[vdso]";
const MOST_VDSO_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Site {
    pub address: u64,
    pub is_native: bool,
    pub rule: Rule,
}

pub(crate) struct Space {
    view: View,
    memory: File,
    maps: File,
    /// Those that can run, in order.
    mappings: Vec<Mapping>,
    /// In microseconds: the time of the latest sample at all, of the one in hand, and the first of
    /// those when the mappings were read.
    latest: u64,
    now: u64,
    mapped_at: u64,
    images: FxHashMap<PathBuf, Option<Rc<Image>>>,
    /// By start: the end, and whether it replaces a frame on the stack.
    methods: BTreeMap<u64, (u64, bool)>,
    sites: FxHashMap<(u64, bool), Site>,
    /// The name and the file of each address that the runtime had not named.
    names: BTreeMap<u64, (String, String)>,
    charge: Charge,
}

impl Space {
    pub fn new(view: View, memory: File, maps: File, budget: &Budget) -> Self {
        Self {
            view,
            memory,
            maps,
            mappings: Vec::new(),
            latest: 0,
            now: 0,
            mapped_at: 0,
            images: FxHashMap::default(),
            methods: BTreeMap::new(),
            sites: FxHashMap::default(),
            names: BTreeMap::new(),
            charge: budget.charge(),
        }
    }

    pub fn learn(&mut self, code: &MethodCode) {
        let end = code.start.saturating_add(code.size.into());
        let entry = (end, code.replaces_frame);
        if self.methods.get(&code.start) == Some(&entry) && code.compiled_at.is_none() {
            return;
        }
        // Code that was freed has made room for it.
        while let Some((&start, _)) =
            (self.methods.range(..end).next_back()).filter(|it| it.1.0 > code.start)
        {
            self.methods.remove(&start);
            self.charge.shrink(3 * size_of::<[u64; 3]>() as u64);
            self.sites.clear();
        }
        if self.charge.grow_for::<[u64; 3]>(0).is_ok() {
            self.methods.insert(code.start, entry);
        }
    }

    /// The process has been seen to run at that time.
    pub fn advance(&mut self, time: u64) {
        self.latest = self.latest.max(time);
    }

    pub(super) fn begin(&mut self, time: u64) {
        self.now = time;
        if self.sites.len() >= MOST_SITES {
            self.sites.clear();
        }
    }

    /// Each address with its name and its file, unless the runtime has named it since.
    pub fn names(&self) -> impl Iterator<Item = (u64, &str, &str)> {
        let unnamed = self.names.iter().filter(|it| self.method(*it.0).is_none());
        unnamed.map(|(&address, (name, file))| (address, &**name, &**file))
    }

    fn method(&self, address: u64) -> Option<(Range<u64>, bool)> {
        let (&start, &(end, replaces_frame)) = self.methods.range(..=address).next_back()?;
        (address < end).then_some((start..end, replaces_frame))
    }

    fn read<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (read_at(&self.memory, &mut bytes, address) > 0).then_some(bytes)
    }

    fn mapping(&mut self, address: u64) -> Option<&Mapping> {
        let index = |mappings: &[Mapping]| {
            let index = mappings
                .partition_point(|it| it.start <= address)
                .checked_sub(1)?;
            (address - mappings[index].start < mappings[index].bytes).then_some(index)
        };
        if index(&self.mappings).is_none() && self.mapped_at < self.now {
            let mut text = Vec::new();
            let _ = (self.maps.rewind()).and_then(|()| self.maps.read_to_end(&mut text));
            // A process that has died has none, and its last samples still need them.
            if !text.is_empty() {
                self.mappings = process::parse_mappings(&String::from_utf8_lossy(&text));
                self.mappings.retain(|it| it.access.contains('x'));
            }
            self.mapped_at = self.latest.max(self.now);
        }
        Some(&self.mappings[index(&self.mappings)?])
    }

    pub(super) fn follows_call(&mut self, address: u64) -> bool {
        let is_code = self.method(address).is_some() || self.mapping(address).is_some();
        is_code && (IS_ARM64 || self.read(address - 7).is_some_and(managed::ends_in_call))
    }

    /// `None` if a return address leads to no code.
    pub(super) fn site(&mut self, ip: u64, is_leaf: bool) -> Option<Site> {
        if let Some(&site) = self.sites.get(&(ip, is_leaf)) {
            return Some(site);
        }
        // A return address may be the first of the next function.
        let within = ip.checked_sub((!is_leaf).into())?;
        let site = match self.method(within) {
            Some(method) => self.managed_site(ip, is_leaf, method),
            None => match self.mapping(within).cloned() {
                Some(mapping) => match self.image(&mapping) {
                    Some(image) => self.site_in(&image, &mapping, [ip, within]),
                    None => return Some(self.unknown_site(ip, Some(&mapping))),
                },
                None => return is_leaf.then(|| self.unknown_site(ip, None)),
            },
        };
        self.sites.insert((ip, is_leaf), site);
        Some(site)
    }

    fn managed_site(
        &self,
        ip: u64,
        is_leaf: bool,
        (code, replaces_frame): (Range<u64>, bool),
    ) -> Site {
        let read = |address| self.read::<{ managed::PROLOG_BYTES }>(address);
        let epilog = || managed::by_epilog(&read(ip)?, ip, &code);
        let prolog = || Some(managed::by_prolog(&read(code.start)?, ip - code.start));
        let rule = match (is_leaf && !IS_ARM64).then(epilog).flatten() {
            Some(layout) => Rule::Known(layout),
            None if IS_ARM64 => Rule::Known(Layout::FRAME_POINTER),
            None if replaces_frame => Rule::OnStackReplacement,
            None => prolog().map_or(Rule::Unknown, Rule::Known),
        };
        Site {
            address: ip,
            is_native: false,
            rule,
        }
    }

    fn site_in(&mut self, image: &Image, mapping: &Mapping, [ip, within]: [u64; 2]) -> Site {
        let inside = image.address(mapping.offset + (within - mapping.start));
        let in_process = |address: u64| Some(address.wrapping_add(within.wrapping_sub(inside?)));
        if image.is_managed() {
            let code = inside.and_then(|it| image.method(it));
            let Some(code) = code.and_then(|it| Some(in_process(it.start)?..in_process(it.end)?))
            else {
                return self.unknown_site(ip, None);
            };
            self.name(ip, &labels::of_file(&mapping.file), &mapping.file);
            return self.managed_site(ip, ip == within, (code, false));
        }
        let symbol = inside.and_then(|it| image.symbol(it));
        let (address, name) =
            match symbol.and_then(|(start, name)| Some((in_process(start)?, name))) {
                // One byte on, as a symbol may begin its mapping.
                Some((start, name)) => (start + 1, name.to_owned()),
                None => (mapping.start, labels::of_file(&mapping.file)),
            };
        self.name(address, &name, &mapping.file);
        Site {
            address,
            is_native: true,
            rule: (inside.and_then(|it| image.rule(it))).unwrap_or(Rule::Unknown),
        }
    }

    /// In a file that cannot be read, or else a stub, or a method of which the news is late.
    fn unknown_site(&mut self, ip: u64, mapping: Option<&Mapping>) -> Site {
        let is_file =
            |it: &&Mapping| it.file.has_root() && !it.file.to_string_lossy().starts_with("/memfd:");
        match mapping.filter(is_file) {
            Some(mapping) => self.name(ip, &labels::of_file(&mapping.file), &mapping.file),
            None => self.name(ip, labels::STUB, "".as_ref()),
        }
        Site {
            address: ip,
            is_native: false,
            rule: Rule::Unknown,
        }
    }

    fn name(&mut self, address: u64, name: &str, file: &Path) {
        let text = name.len() + file.as_os_str().len();
        if !self.names.contains_key(&address) && self.charge.grow_for::<[String; 2]>(text).is_ok() {
            let file = file.to_string_lossy().into_owned();
            self.names.insert(address, (name.to_owned(), file));
        }
    }

    fn image(&mut self, mapping: &Mapping) -> Option<Rc<Image>> {
        if !self.images.contains_key(&mapping.file) {
            let image = self.read_image(mapping).map(Rc::new);
            self.images.insert(mapping.file.clone(), image);
        }
        self.images[&mapping.file].clone()
    }

    fn read_image(&mut self, mapping: &Mapping) -> Option<Image> {
        if mapping.file == Path::new(VDSO) {
            let mut bytes = vec![0; mapping.bytes.min(MOST_VDSO_BYTES) as usize];
            read_at(&self.memory, &mut bytes, mapping.start);
            return Image::parse(&bytes[..], &mut self.charge);
        }
        let path = (mapping.file.has_root()).then(|| files::reach(&self.view, &mapping.file))??;
        let file = path.is_file().then(|| File::open(path))?.ok()?;
        Image::parse(&object::ReadCache::new(file), &mut self.charge)
    }
}
