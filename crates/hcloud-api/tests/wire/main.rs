//! The client against stub servers, for what the simulator would never send.
#![allow(clippy::unwrap_used)]

mod answers;
mod tls;

use hcloud_api::{Client, Config, ConfigError, Token};

const TOKEN: &str = "Zq8Lw3Xv7Kp2Rt9Ym4Nb6Hc1Jd5Fg0Sa";

fn client(endpoint: String, config: Config) -> Result<Client, ConfigError> {
    Client::new(Token::new(TOKEN).unwrap(), Config { endpoint, read_retries: 0, ..config })
}
