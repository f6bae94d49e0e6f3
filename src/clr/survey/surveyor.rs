//! The collector's end of the talk with the pass in the copy. `agent::survey` has the messages.

use std::{
    os::fd::AsRawFd,
    time::{Duration, Instant},
};

use agent::{
    channel,
    survey::{Answer, Ask, Fault, MOST_NODES, MOST_ROWS, MOST_WAITING, Row},
};
use socket2::Socket;

use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
};

const POLL_MICROSECONDS: u64 = 20_000;

pub(crate) struct Surveyor<'a> {
    pub socket: Socket,
    /// How long one answer may take.
    pub patience: Duration,
    pub cancel: &'a Cancel,
}

impl Surveyor<'_> {
    /// In as many messages as the rows need, and in one if there are none.
    pub(super) fn ask(&self, ask: Ask, rows: impl IntoIterator<Item = Row>) -> Result<Answer> {
        let mut rows = rows.into_iter().peekable();
        loop {
            let mut message = vec![[ask as u64, 0, 0]];
            message.extend(rows.by_ref().take(MOST_ROWS));
            // A copy that has ended shows below.
            channel::send(self.socket.as_raw_fd(), bytemuck::cast_slice(&message), &[]);
            let answer = self.answer()?;
            if rows.peek().is_none() {
                return Ok(answer);
            }
        }
    }

    fn answer(&self) -> Result<Answer> {
        let (socket, asked) = (self.socket.as_raw_fd(), Instant::now());
        while channel::wait([socket], POLL_MICROSECONDS) == [false] {
            self.cancel.check()?;
            if asked.elapsed() > self.patience {
                let message = format!(
                    "The survey did not end within {:?}. Raise the timeout.",
                    self.patience
                );
                return Err(Error::new(ErrorKind::Timeout, message));
            }
        }
        let mut words = [0u64; size_of::<Answer>() / 8];
        let received = channel::receive(socket, bytemuck::cast_slice_mut(&mut words));
        if received.is_none_or(|it| it.0.len() != size_of::<Answer>()) {
            return Err(failure(Fault::Broken as u64));
        }
        // SAFETY: it is made of words, and any are valid.
        let answer = unsafe { std::mem::transmute::<[u64; _], Answer>(words) };
        match answer.fault {
            0 => Ok(answer),
            fault => Err(failure(fault)),
        }
    }
}

fn failure(fault: u64) -> Error {
    let is = |known: Fault| fault == known as u64;
    let too_large = |what: String| {
        let message = format!("The heap cannot be surveyed: {what}. Take a dump instead.");
        Error::new(ErrorKind::TooLarge, message)
    };
    match () {
        () if is(Fault::NoMemory) => Error::new(
            ErrorKind::OverBudget,
            "The system refused the memory for a survey. Check the limit on address space.",
        ),
        () if is(Fault::TooManyTypes) => {
            too_large(format!("it has more than {} types", MOST_NODES / 2))
        }
        () if is(Fault::TooManyWaiting) => too_large(format!(
            "more than {MOST_WAITING} objects waited at once to be read"
        )),
        () if is(Fault::Stray) => Error::new(
            ErrorKind::Inconsistent,
            "A live object referred to what is no object.",
        ),
        () => Error::new(ErrorKind::Inconsistent, "It ended during its survey."),
    }
}
