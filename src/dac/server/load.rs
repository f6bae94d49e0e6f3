//! Loads the DAC, and opens an image with it.

use std::{cell::RefCell, ffi::c_void, io, path::Path};

use bytemuck::Zeroable;
use libloading::os::unix::Library;
use rustc_hash::FxHashMap;

use super::{
    abi::{
        DLL_PROCESS_ATTACH, IMetaDataImport, ISOSDacInterface, ISOSDacInterface6,
        ISOSDacInterface8, ISOSDacInterface10, ISOSDacInterface13, ISOSDacInterface14,
        IXCLRDataProcess,
    },
    file_of,
    target::Target,
};
use crate::{
    dac::program::Task,
    image::{CoreFile, DAC_LIBRARY, Image, Source},
};

const MOST_CACHED_READS: u32 = 20_000;

pub(super) struct Dac {
    pub target: &'static Target,
    pub process: IXCLRDataProcess,
    pub sos: ISOSDacInterface,
    pub sos6: ISOSDacInterface6,
    pub sos8: ISOSDacInterface8,
    pub sos10: ISOSDacInterface10,
    /// Null before .NET 8.
    pub sos13: ISOSDacInterface13,
    /// Null before .NET 9, which keeps statics in another way.
    pub sos14: ISOSDacInterface14,
    /// The address of the GC's `GcDacVars`.
    pub gc_dac_vars: u64,
    /// By module.
    pub metadata: RefCell<FxHashMap<u64, IMetaDataImport>>,
}

impl Dac {
    /// A failure is in words for a person.
    pub fn load(Task { runtime, dump }: Task) -> Result<Self, String> {
        let file = file_of(io::stdin()).map_err(|it| it.to_string())?;
        let source = match dump {
            Some(path) => Source::Dump(CoreFile::read(file, &path).map_err(|it| it.to_string())?),
            None => Source::Copy(file),
        };
        let path = runtime.folder.join(DAC_LIBRARY);
        let target = Target::leak(Image { source, runtime });
        let process = create_process(&path, target).map_err(|error| {
            format!(
                "Cannot load {}: {error}. Name a whole copy of the runtime with --runtime-dir.",
                path.display()
            )
        })?;
        let (sos, sos8) = (process.sos(), process.sos8());
        if sos.is_null() || sos8.is_null() {
            let why = "The runtime's data access library cannot open this dump. It needs one of \
                       .NET 5 or later, taken after start-up.";
            return Err(why.to_owned());
        }
        // No method gives this address. It is the largest thing that the DAC reads for its first
        // answer on the GC; later ones come from its cache.
        target.take_largest_read();
        sos.GetGCHeapData();
        Ok(Self {
            gc_dac_vars: target.take_largest_read(),
            target,
            process,
            sos,
            sos6: process.sos6(),
            sos8,
            sos10: process.sos10(),
            sos13: process.sos13(),
            sos14: process.sos14(),
            metadata: RefCell::default(),
        })
    }

    /// The DAC keeps all that it reads, in a hash table that does not grow, so each look-up gets
    /// slower. This voids every interface that it has given out for a module or a list.
    pub fn limit_cache(&self) {
        if self.target.reads.get() > MOST_CACHED_READS {
            self.target.reads.set(0);
            self.metadata.take();
            self.process.Flush();
        }
    }
}

fn create_process(
    path: &Path,
    target: &'static Target,
) -> Result<IXCLRDataProcess, libloading::Error> {
    type Main = unsafe extern "C" fn(*mut c_void, u32, usize) -> i32;
    type Create = unsafe extern "C" fn(&[u8; 16], &'static Target, &mut IXCLRDataProcess) -> i32;
    let mut process = IXCLRDataProcess::zeroed();
    // SAFETY: the library is the DAC of an installed runtime, these are the signatures of its
    // exports, and it is never unloaded. It crashes or hangs unless `DllMain` is called first.
    unsafe {
        let library = Library::new(path)?;
        let (main, create) = (
            *library.get::<Main>(b"DllMain")?,
            *library.get::<Create>(b"CLRDataCreateInstance")?,
        );
        main(library.into_raw(), DLL_PROCESS_ATTACH, 0);
        create(&IXCLRDataProcess::IID.bytes(), target, &mut process);
    }
    Ok(process)
}
