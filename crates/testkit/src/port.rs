//! Loopback ports for programs that must be told theirs in advance.

use std::{
    fmt,
    net::{Ipv4Addr, TcpListener, UdpSocket},
    ops::Range,
};

use anyhow::{Context, Result};

/// Below the range from which the kernel serves outgoing connections and requests for port 0.
const CANDIDATES: Range<u16> = 20_000..32_000;

/// A free TCP port that no other `Port`, in any process, can have while this one lives.
#[derive(Debug)]
pub(crate) struct Port {
    number: u16,
    /// The UDP port of the same number serves as a machine-wide lock that cannot go stale.
    _lock: UdpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Result<Self> {
        (0..1000)
            .find_map(|_| {
                let number = fastrand::u16(CANDIDATES);
                let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                Some(Self { number, _lock: lock })
            })
            .context("cannot find a free port on 127.0.0.1")
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_random_choice_does_not_give_the_same_port_twice() {
        let [first, second] = [(); 2].map(|()| {
            fastrand::seed(7);
            Port::reserve().unwrap()
        });
        assert_ne!(first.number, second.number);
    }
}
