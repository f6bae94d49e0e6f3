//! The DAC's interfaces and records, with the names that `sospriv.idl`, `dacprivate.h`,
//! `xclrdata.idl`, `clrdata.idl` and `cor.h` give them in dotnet/diagnostics.
//!
//! Each method is called as it is declared here, so a wrong line is unsound.

#![allow(
    non_snake_case,
    clippy::too_many_arguments,
    non_upper_case_globals,
    clippy::upper_case_acronyms,
    reason = "the headers' names"
)]
#![allow(
    dead_code,
    reason = "a record has all fields up to the last that is read"
)]

use std::collections::BTreeSet;

use bytemuck::Zeroable;

use super::com::{
    Argument, Callback, Iid, List, MetadataList, Roomy, Words, call, interface, record,
};

pub const S_OK: i32 = 0;
pub const E_FAIL: i32 = 0x8000_4005_u32 as i32;
pub const E_NOINTERFACE: i32 = 0x8000_4002_u32 as i32;
pub const DLL_PROCESS_ATTACH: u32 = 1;

/// `ModuleMapType`
pub const TYPEDEFTOMETHODTABLE: u32 = 0;
/// `CodeHeapType`. It holds the code of dynamic methods.
pub const CODEHEAP_HOST: u32 = 1;
/// `LoaderHeapKind`
pub const LoaderHeapKindExplicitControl: u32 = 1;
/// Room for those of one LoaderAllocator.
pub const MOST_LOADER_HEAPS: usize = 32;
/// `DacpObjectType`
pub const OBJ_ARRAY: u32 = 3;
/// In a segment's `flags`. The frozen heap's have it.
pub const heap_segment_flags_readonly: u64 = 1;
/// Every `CLRDataSimpleFrameType`.
pub const CLRDATA_SIMPFRAME_ALL: u32 = 0xF;
pub const DACSTACKPRIV_REQUEST_FRAME_DATA: u32 = 0xF000_0000;
/// The five generations, and then the finalizer queue's critical and ordinary ready lists.
pub const FINALIZATION_FILL_POINTERS: usize = 7;

/// Room for any processor's `CONTEXT`.
pub type CONTEXT = [u8; 4096];

/// Where the GC tells the DAC of its variables, by `gcinterface.dacvars.def` in dotnet/runtime.
/// Each field that is read here is a pointer to the variable, but for the count of generations.
pub mod GcDacVars {
    pub const total_generation_count: u64 = 16;
    pub const n_heaps: u64 = 176;
    pub const handle_table_map: u64 = 232;
}

/// The `ICLRDataTarget` that we implement.
pub mod ICLRDataTarget {
    pub const IID: super::Iid = super::Iid(0x3E11CCEE_D08B_43E5_AF01_32717A64DA03);
    pub const SLOTS: usize = 14;
    pub const QueryInterface: usize = 0;
    pub const AddRef: usize = 1;
    pub const Release: usize = 2;
    pub const GetMachineType: usize = 3;
    pub const GetPointerSize: usize = 4;
    pub const GetImageBase: usize = 5;
    pub const ReadVirtual: usize = 6;
    pub const GetThreadContext: usize = 11;
}

interface!(IXCLRDataProcess = 0x5c552ab6_fc09_4cb3_8e36_22fa03c798b7 {
    3 Flush();
    7 GetTaskByOSThreadID(osThreadID: u32) -> IXCLRDataTask;
    27 StartEnumMethodInstancesByAddress(address: u64, appDomain: u64) -> u64;
    28 EnumMethodInstanceByAddress(handle: &mut u64) -> IXCLRDataMethodInstance;
    29 EndEnumMethodInstancesByAddress(handle: u64);
});

interface!(IXCLRDataMethodInstance {
    12 GetILOffsetsByAddress(address: u64, offsetsLen: u32, offsetsNeeded: &mut u32, ilOffsets: &mut u32);
});

interface!(IXCLRDataTask {
    11 CreateStackWalk(flags: u32) -> IXCLRDataStackWalk;
});

interface!(IXCLRDataStackWalk {
    3 GetContext(contextFlags: u32, contextBufSize: u32, contextSize: &mut u32, contextBuf: &mut CONTEXT);
    5 Next();
    9 Request(reqCode: u32, inBufferSize: u32, inBuffer: u64, outBufferSize: u32) -> u64;
});

interface!(IXCLRDataModule {});

interface!(ISOSDacInterface = 0x436f00f2_b42a_4b9f_870c_e73db66ae930 {
    3 GetThreadStoreData() -> DacpThreadStoreData;
    5 GetAppDomainList(values: &mut List<u64>);
    6 GetAppDomainData(addr: u64) -> DacpAppDomainData;
    9 GetAssemblyList(appDomain: u64, values: &mut List<u64>);
    12 GetModule(addr: u64) -> IXCLRDataModule;
    13 GetModuleData(moduleAddr: u64) -> DacpModuleData;
    14 TraverseModuleMap(mmt: u32, moduleAddr: u64, pCallback: MODULEMAPTRAVERSE, token: Found);
    15 GetAssemblyModuleList(assembly: u64, modules: &mut List<u64>);
    16 GetILForModule(moduleAddr: u64, rva: u32) -> u64;
    17 GetThreadData(thread: u64) -> DacpThreadData;
    /// The DAC puts the stack's base, its highest address, in `lower`.
    19 GetStackLimits(threadPtr: u64, lower: &mut u64, upper: &mut u64, fp: &mut u64);
    20 GetMethodDescData(methodDesc: u64, ip: u64) -> DacpMethodDescData;
    21 GetMethodDescPtrFromIP(ip: u64) -> u64;
    22 GetMethodDescName(methodDesc: u64, name: &mut List<u16>);
    23 GetMethodDescPtrFromFrame(frameAddr: u64) -> u64;
    24 GetMethodDescFromToken(moduleAddr: u64, token: u32) -> u64;
    26 GetCodeHeaderData(ip: u64) -> DacpCodeHeaderData;
    /// There is one, and it does not say so.
    27 GetJitManagerList(count: u32) -> DacpJitManagerInfo;
    33 GetObjectData(objAddr: u64) -> DacpObjectData;
    36 GetMethodTableName(mt: u64, mtName: &mut List<u16>);
    /// It checks that it is given a MethodTable.
    37 GetMethodTableData(mt: u64) -> DacpMethodTableData;
    39 GetMethodTableFieldData(mt: u64) -> DacpMethodTableFieldData;
    41 GetMethodTableForEEClass(eeClass: u64) -> u64;
    42 GetFieldDescData(fieldDesc: u64) -> DacpFieldDescData;
    45 GetPEFileName(addr: u64, fileName: &mut List<u16>);
    46 GetGCHeapData() -> DacpGcHeapData;
    /// It insists on the exact count.
    47 GetGCHeapList(heaps: &mut List<u64>);
    48 GetGCHeapDetails(heap: u64) -> DacpGcHeapDetails;
    49 GetGCHeapStaticData() -> DacpGcHeapDetails;
    50 GetHeapSegmentData(seg: u64) -> DacpHeapSegmentData;
    57 GetDomainLocalModuleDataFromModule(moduleAddr: u64) -> DacpLocalModuleData;
    58 GetThreadLocalModuleData(thread: u64, index: u32) -> DacpLocalModuleData;
    59 GetSyncBlockData(number: u32) -> DacpSyncBlockData;
    61 GetHandleEnum() -> ISOSHandleEnum;
    67 TraverseLoaderHeap(loaderHeapAddr: u64, pCallback: VISITHEAP);
    68 GetCodeHeapList(jitManager: u64, codeHeaps: &mut List<DacpJitCodeHeapInfo>);
    69 TraverseVirtCallStubHeap(pAppDomain: u64, heaptype: u32, pCallback: VISITHEAP);
    70 GetUsefulGlobals() -> DacpUsefulGlobalsData;
    79 GetStackReferences(osThreadID: u32) -> ISOSStackRefEnum;
});

interface!(ISOSDacInterface6 = 0x11206399_4b66_4edb_98ea_85654e59ad45 {
    3 GetMethodTableCollectibleData(mt: u64) -> DacpMethodTableCollectibleData;
});

interface!(ISOSDacInterface8 = 0xc12f35a9_e55c_4520_a894_b3dc5165dfce {
    4 GetGenerationTable(pGenerationData: &mut List<DacpGenerationData>);
    5 GetFinalizationFillPointers(pFinalizationFillPointers: &mut List<u64>);
    6 GetGenerationTableSvr(heapAddr: u64, pGenerationData: &mut List<DacpGenerationData>);
    7 GetFinalizationFillPointersSvr(heapAddr: u64, pFinalizationFillPointers: &mut List<u64>);
    8 GetAssemblyLoadContext(methodTable: u64) -> u64;
});

interface!(ISOSDacInterface10 = 0x90b8fcc3_7251_4b0a_ae3d_5c13a67ec9aa {
    3 GetObjectComWrappersData(objAddr: u64, rcw: &mut u64, mowList: &mut List<u64>);
});

interface!(ISOSDacInterface13 = 0x3176a8ed_597b_4f54_a71f_83695c6a8c5e {
    3 TraverseLoaderHeap(loaderHeapAddr: u64, kind: u32, pCallback: VISITHEAP);
    4 GetDomainLoaderAllocator(domainAddress: u64) -> u64;
    5 GetLoaderAllocatorHeapNames(ppNames: &mut List<*const std::ffi::c_char>);
    6 GetLoaderAllocatorHeaps(loaderAllocator: u64, count: u32, pLoaderHeaps: &mut [u64; MOST_LOADER_HEAPS], pKinds: &mut [u32; MOST_LOADER_HEAPS], pNeeded: &mut u32);
});

interface!(ISOSDacInterface14 = 0x9aa22aca_6dc6_4a0c_b4e0_70d2416b9837 {
    3 GetStaticBaseAddress(methodTable: u64, nonGCStaticsAddress: &mut u64, GCStaticsAddress: &mut u64);
    4 GetThreadStaticBaseAddress(methodTable: u64, thread: u64, nonGCStaticsAddress: &mut u64, GCStaticsAddress: &mut u64);
});

interface!(ISOSHandleEnum {
    6 Next(handles: &mut List<SOSHandleData>);
});

interface!(ISOSStackRefEnum {
    6 Next(refs: &mut List<SOSStackRefData>);
});

interface!(IMetaDataImport = 0x7DAC8207_D3AE_4C75_9B67_92801A497D44 {
    12 GetTypeDefProps(td: u32, szTypeDef: MetadataList<u16>);
    14 GetTypeRefProps(tr: u32, ptkResolutionScope: &mut u32, szName: MetadataList<u16>);
    18 EnumMethods(phEnum: &mut u64, cl: u32, rMethods: MetadataList<u32>);
    20 EnumFields(phEnum: &mut u64, cl: u32, rFields: MetadataList<u32>);
    30 GetMethodProps(mb: u32, pClass: &mut u32, szMethod: MetadataList<u16>);
    31 GetMemberRefProps(mr: u32, ptk: &mut u32, szMember: MetadataList<u16>);
    39 GetRVA(tk: u32, pulCodeRVA: &mut u32, pdwImplFlags: &mut u32);
    44 GetTypeSpecFromToken(typespec: u32, ppvSig: &mut *const u8, pcbSig: &mut u32);
    47 GetUserString(stk: u32, szString: MetadataList<u16>);
    57 GetFieldProps(mb: u32, pClass: &mut u32, szField: MetadataList<u16>);
    /// `GetFieldProps`, with more of its results.
    57 GetFieldConstant(mb: u32, pClass: &mut u32, szField: MetadataList<u16>, pdwAttr: u64, ppvSigBlob: u64, pcbSigBlob: u64, pdwCPlusTypeFlag: &mut u32, ppValue: &mut *const u8);
    60 GetCustomAttributeByName(tkObj: u32, szName: &mut [u16; 32], ppData: &mut u64, pcbData: &mut u32);
});

interface!(IMetaDataImport2 = 0xFCE5EFA0_8BBA_4F8E_A036_8F2022B08466 {
    67 GetMethodSpecProps(mi: u32, tkParent: &mut u32);
});

/// Each gives an interface of the same object, which is null where it has none.
macro_rules! casts {
    ($($from:ident.$method:ident -> $to:ident;)+) => {$(
        impl $from {
            pub fn $method(self) -> $to {
                self.query(&$to::IID)
            }
        }
    )+};
}

casts! {
    IXCLRDataProcess.sos -> ISOSDacInterface;
    IXCLRDataProcess.sos6 -> ISOSDacInterface6;
    IXCLRDataProcess.sos8 -> ISOSDacInterface8;
    IXCLRDataProcess.sos10 -> ISOSDacInterface10;
    IXCLRDataProcess.sos13 -> ISOSDacInterface13;
    IXCLRDataProcess.sos14 -> ISOSDacInterface14;
    IXCLRDataModule.metadata -> IMetaDataImport;
    IMetaDataImport.second -> IMetaDataImport2;
}

/// What `TraverseModuleMap` passes on to its callback.
#[repr(transparent)]
pub struct Found<'a>(pub &'a mut BTreeSet<u64>);

impl Argument for Found<'_> {
    fn push(self, words: &mut Words) {
        (std::ptr::from_mut(self.0).expose_provenance() as u64).push(words);
    }
}

/// It gets an index, a MethodTable and the token.
pub type MODULEMAPTRAVERSE<'a> = Callback<extern "C" fn(u32, u64, Found<'a>)>;
/// It gets a block's start and size, and whether it is the current one.
pub type VISITHEAP = Callback<extern "C" fn(u64, u64, i32)>;

record!(DacpUsefulGlobalsData {
    0 ArrayMethodTable: u64,
    8 StringMethodTable: u64,
    16 ObjectMethodTable: u64,
    24 ExceptionMethodTable: u64,
    32 FreeMethodTable: u64,
});

record!(DacpObjectData {
    0 MethodTable: u64,
    8 ObjectType: u32,
    16 Size: u64,
    24 ElementTypeHandle: u64,
    32 ElementType: u32,
    36 dwRank: u32,
    40 dwNumComponents: u64,
    48 dwComponentSize: u64,
    56 ArrayDataPtr: u64,
});

record!(DacpFieldDescData {
    0 Type: u32,
    4 sigType: u32,
    8 MTOfType: u64,
    16 ModuleOfType: u64,
    24 TokenOfType: u32,
    28 mb: u32,
    32 MTOfEnclosingClass: u64,
    40 dwOffset: u32,
    44 bIsThreadLocal: u32,
    48 bIsContextLocal: u32,
    52 bIsStatic: u32,
    56 NextField: u64,
});

record!(DacpMethodTableFieldData {
    0 wNumInstanceFields: u16,
    2 wNumStaticFields: u16,
    4 wNumThreadStaticFields: u16,
    8 FirstField: u64,
});

record!(DacpMethodTableCollectibleData {
    0 LoaderAllocatorObjectHandle: u64,
    8 bCollectible: u32,
});

record!(DacpMethodTableData {
    0 bIsFree: u32,
    8 Module: u64,
    16 Class: u64,
    24 ParentMethodTable: u64,
    32 wNumInterfaces: u16,
    34 wNumMethods: u16,
    36 wNumVtableSlots: u16,
    38 wNumVirtuals: u16,
    40 BaseSize: u32,
    44 ComponentSize: u32,
    48 cl: u32,
    52 dwAttrClass: u32,
    56 bIsShared: u32,
    60 bIsDynamic: u32,
    64 bContainsPointers: u32,
});

// `DacpDomainLocalModuleData` and `DacpThreadLocalModuleData`, which differ in two names only.
record!(DacpLocalModuleData {
    0 appDomainAddr: u64,
    8 ModuleID: u64,
    16 pClassData: u64,
    24 pDynamicClassTable: u64,
    32 pGCStaticDataStart: u64,
    40 pNonGCStaticDataStart: u64,
});

record!(DacpModuleData {
    0 Address: u64,
    8 PEAssembly: u64,
    16 ilBase: u64,
    24 metadataStart: u64,
    32 metadataSize: u64,
    40 Assembly: u64,
    48 bIsReflection: u32,
    52 bIsPEFile: u32,
    56 dwBaseClassIndex: u64,
    64 dwModuleID: u64,
    72 dwTransientFlags: u32,
    80 TypeDefToMethodTableMap: u64,
    88 TypeRefToMethodTableMap: u64,
    96 MethodDefToDescMap: u64,
    104 FieldDefToDescMap: u64,
    112 MemberRefToDescMap: u64,
    120 FileReferencesMap: u64,
    128 ManifestModuleReferencesMap: u64,
    136 LoaderAllocator: u64,
    144 ThunkHeap: u64,
    152 dwModuleIndex: u64,
});

record!(DacpThreadStoreData {
    0 threadCount: i32,
    4 unstartedThreadCount: i32,
    8 backgroundThreadCount: i32,
    12 pendingThreadCount: i32,
    16 deadThreadCount: i32,
    24 firstThread: u64,
    32 finalizerThread: u64,
});

record!(DacpAppDomainData {
    0 AppDomainPtr: u64,
    8 AppSecDesc: u64,
    16 pLowFrequencyHeap: u64,
    24 pHighFrequencyHeap: u64,
    32 pStubHeap: u64,
});

record!(DacpThreadData {
    0 corThreadId: u32,
    4 osThreadId: u32,
    8 state: u32,
    12 preemptiveGCDisabled: u32,
    16 allocContextPtr: u64,
    24 allocContextLimit: u64,
    32 context: u64,
    40 domain: u64,
    48 pFrame: u64,
    56 lockCount: u32,
    64 firstNestedException: u64,
    72 teb: u64,
    80 fiberData: u64,
    88 lastThrownObjectHandle: u64,
    96 nextThread: u64,
});

record!(DacpMethodDescData {
    0 bHasNativeCode: u32,
    4 bIsDynamic: u32,
    8 wSlotNumber: u16,
    16 NativeCodeAddr: u64,
    24 AddressOfNativeCodeSlot: u64,
    32 MethodDescPtr: u64,
    40 MethodTablePtr: u64,
    48 ModulePtr: u64,
    56 MDToken: u32,
});

record!(DacpCodeHeaderData {
    0 GCInfo: u64,
    8 JITType: u32,
    16 MethodDescPtr: u64,
});

record!(DacpJitManagerInfo {
    0 managerAddr: u64,
});

record!(DacpSyncBlockData {
    0 Object: u64,
    8 bFree: u32,
    16 SyncBlockPointer: u64,
    24 COMFlags: u32,
    28 MonitorHeld: u32,
    32 Recursion: u32,
    40 HoldingThread: u64,
    48 AdditionalThreadCount: u32,
    56 appDomainPtr: u64,
    64 SyncBlockCount: u32,
});

record!(DacpGenerationData {
    0 start_segment: u64,
    8 allocation_start: u64,
    16 allocContextPtr: u64,
    24 allocContextLimit: u64,
});

record!(DacpGcHeapDetails {
    0 heapAddr: u64,
    8 alloc_allocated: u64,
    16 mark_array: u64,
    24 current_c_gc_state: u64,
    32 next_sweep_obj: u64,
    40 saved_sweep_ephemeral_seg: u64,
    48 saved_sweep_ephemeral_start: u64,
    56 background_saved_lowest_address: u64,
    64 background_saved_highest_address: u64,
    72 generation_table: [DacpGenerationData; 4],
    200 ephemeral_heap_segment: u64,
});

record!(DacpGcHeapData {
    0 bServerMode: u32,
    4 bGcStructuresValid: u32,
    8 HeapCount: u32,
});

record!(DacpHeapSegmentData {
    0 segmentAddr: u64,
    8 allocated: u64,
    16 committed: u64,
    24 reserved: u64,
    32 used: u64,
    40 mem: u64,
    48 next: u64,
    56 gc_heap: u64,
    64 highAllocMark: u64,
    72 flags: u64,
});

// These are items of lists, so they are declared whole.

// For a host heap, `LoaderHeap` is its `baseAddr`.
record!(DacpJitCodeHeapInfo {
    0 codeHeapType: u32,
    8 LoaderHeap: u64,
    16 currentAddr: u64,
});

record!(SOSHandleData {
    0 AppDomain: u64,
    8 Handle: u64,
    16 Secondary: u64,
    24 Type: u32,
    28 StrongReference: u32,
    32 RefCount: u32,
    36 JupiterRefCount: u32,
    40 IsPegged: u32,
});

record!(SOSStackRefData {
    0 HasRegisterInformation: u32,
    4 Register: i32,
    8 Offset: i32,
    16 Address: u64,
    24 Object: u64,
    32 Flags: u32,
    36 SourceType: u32,
    40 Source: u64,
    48 StackPointer: u64,
});
