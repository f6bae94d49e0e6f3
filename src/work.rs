//! What a piece of work may spend, and what stops it.

use crate::{budget::Budget, cancel::Cancel};

#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub budget: &'a Budget,
    pub cancel: &'a Cancel,
}
