//! The events of `dotnet-trace collect-linux`, which samples every process through the kernel.
//!
//! The layouts are those of `UniversalProviders.md` in microsoft/perfview.

use super::method::MethodCode;
use crate::{
    error::Result,
    nettrace::{Event, Payload, Provider},
};

pub(crate) enum Universal {
    /// With its weight, which at the tool's rate is in milliseconds.
    Sample(u64),
    Process {
        name: String,
    },
    Mapping {
        start: u64,
        end: u64,
        file: String,
    },
    /// With the assembly of a managed method. Native code is of its mapping's file.
    Symbol(MethodCode, Option<String>),
}

fn text(payload: &mut Payload<'_>) -> Result<String> {
    let length = payload.u16()?.into();
    Ok(String::from_utf8_lossy(payload.bytes(length)?).into_owned())
}

impl Universal {
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        if event.metadata.known != Provider::Universal {
            return Ok(None);
        }
        let payload = &mut event.payload();
        Ok(Some(match &*event.metadata.name {
            "cpu" => Self::Sample(payload.var_u64()?),
            "ExistingProcess" | "ProcessCreate" => {
                let (_own_id, name) = (payload.var_u64()?, text(payload)?);
                Self::Process { name }
            }
            "ProcessMapping" => {
                let (_id, start, end) =
                    (payload.var_u64()?, payload.var_u64()?, payload.var_u64()?);
                let (_offset, file) = (payload.var_u64()?, text(payload)?);
                Self::Mapping { start, end, file }
            }
            "ProcessSymbol" => {
                let _ids = (payload.var_u64()?, payload.var_u64()?);
                let (start, last, symbol) =
                    (payload.var_u64()?, payload.var_u64()?, text(payload)?);
                let (name, class_bytes, assembly) = match managed_parts(&symbol) {
                    Some([assembly, class, method]) => (
                        format!("{class}.{method}"),
                        class.len(),
                        Some(assembly.to_owned()),
                    ),
                    None => (symbol, 0, None),
                };
                let code = MethodCode {
                    start,
                    size: u32::try_from(last.saturating_sub(start))
                        .unwrap_or(0)
                        .saturating_add(1),
                    name,
                    class_bytes,
                    ..MethodCode::default()
                };
                Self::Symbol(code, assembly)
            }
            _ => return Ok(None),
        }))
    }
}

/// The assembly, the class and the method of `instance void [Shop] Shop.Cart::Add(int32)[Optimized]`.
fn managed_parts(symbol: &str) -> Option<[&str; 3]> {
    let (before, method) = symbol.split_once("::")?;
    let (result_and_assembly, class) = before.rsplit_once("] ")?;
    let method = &method[..=method.rfind(')')?];
    Some([result_and_assembly.rsplit_once('[')?.1, class, method])
}
