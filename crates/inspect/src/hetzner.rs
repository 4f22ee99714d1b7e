//! Where prices come from, and the way to Hetzner for the commands that ask for one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cloud_provider::Tariff;
use cluster_api_provider::Catalog;
use hcloud_api::{Client, ServerTypeList, recorded};
use hcloud_provider::{MissingToken, PriceList, TARIFF, TokenFile, find_token};

use crate::cluster::blueprints;
use crate::objects::Object;
use crate::text::Warnings;
use crate::{InputError, input};

const MAX_CATALOG_MEBIBYTES: u64 = 64;

/// How to reach Hetzner. The token is in `HCLOUD_TOKEN`, unless a file is named.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct HetznerArgs {
    /// A file with the Hetzner token, in place of HCLOUD_TOKEN
    #[arg(long, env, value_name = "FILE", hide_env_values = true, global = true)]
    pub hcloud_token_file: Option<String>,
    /// The Hetzner Cloud API, if not Hetzner's own
    #[arg(long, env, value_name = "URL", hide_env_values = true, global = true)]
    pub hcloud_endpoint: Option<String>,
}

impl HetznerArgs {
    /// `None` if no token is given.
    pub(crate) fn client_if_any(&self) -> Result<Option<Client>, InputError> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let token = match find_token(
            given(&self.hcloud_token_file).map(|path| TokenFile(path.into())).as_ref(),
        ) {
            Err(MissingToken::Unset) => return Ok(None),
            found => found.map_err(|error| InputError::new("the Hetzner token", error))?,
        };
        let mut config =
            hcloud_api::Config { poll_interval: Duration::from_secs(1), ..Default::default() };
        config.endpoint = given(&self.hcloud_endpoint).unwrap_or(config.endpoint);
        Client::new(token, config)
            .map(Some)
            .map_err(|error| InputError::new("HCLOUD_ENDPOINT", error))
    }

    pub(crate) fn client(&self) -> Result<Client, InputError> {
        self.client_if_any()?
            .ok_or_else(|| InputError::new("the Hetzner token", MissingToken::Unset))
    }
}

/// Which prices and stock to go by. The default is the built-in list.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct PriceArgs {
    /// A saved answer of GET /v1/server_types, instead of the built-in price list
    #[arg(long, value_name = "FILE", global = true)]
    pub catalog: Option<PathBuf>,
    /// Ask Hetzner for today's prices and stock. A read-only token is enough
    #[arg(long, conflicts_with = "catalog", global = true)]
    pub live_prices: bool,
    /// Suppose that these families, types or locations are sold out, as in cx,cax
    #[arg(long, value_name = "NAMES", value_delimiter = ',', global = true)]
    pub sold_out: Vec<String>,
    /// For `live_prices`.
    #[command(flatten)]
    pub hetzner: HetznerArgs,
}

pub(crate) struct Prices {
    pub list: Arc<PriceList>,
    /// The same without what is only supposed to be sold out, if anything is.
    pub as_listed: Option<PriceList>,
    /// A sentence on where they come from.
    pub origin: String,
    pub currency: String,
    /// `None` where a server is billed by the second.
    pub tariff: Option<Tariff>,
    /// There if Hetzner may be asked.
    pub hcloud: Option<Client>,
}

impl PriceArgs {
    pub(crate) async fn load(&self, warnings: &mut Warnings) -> Result<Prices, InputError> {
        let hcloud = self.live_prices.then(|| self.hetzner.client()).transpose()?;
        let (mut list, mut origin) = match (&hcloud, &self.catalog) {
            (Some(hcloud), _) => {
                let list = PriceList::fetch(hcloud)
                    .await
                    .map_err(|error| InputError::new("--live-prices", error))?;
                (list, "Hetzner's net prices and stock of now".to_owned())
            }
            (None, Some(file)) => {
                (saved(file, warnings)?, format!("Net prices from {}", file.display()))
            }
            (None, None) => {
                let list = PriceList::built_in()
                    .map_err(|error| InputError::new("the built-in price list", error))?;
                (
                    list,
                    format!("Net prices of {}, with every current type in stock", recorded::DATE),
                )
            }
        };
        let names: Vec<_> = self
            .sold_out
            .iter()
            .map(|it| it.trim().to_lowercase())
            .filter(|it| !it.is_empty())
            .collect();
        let as_listed = (!names.is_empty()).then(|| list.clone());
        if let Some(name) = names.iter().find(|name| !list.sell_out(name)) {
            let problem = format_args!(
                "{name:?} is no family such as cx, type such as cx23 or location such as fsn1"
            );
            return Err(InputError::new("--sold-out", problem));
        }
        if as_listed.is_some() {
            origin = format!("{origin}, except {}", names.join(", "));
        }
        let (currency, tariff) = (list.currency().to_owned(), Some(TARIFF));
        Ok(Prices { list: list.into(), as_listed, origin: origin + ".", currency, tariff, hcloud })
    }

    /// The same for the cluster with these `objects`, whose blueprints may have prices of their own.
    pub(crate) async fn load_for(
        &self,
        objects: &[Object],
        warnings: &mut Warnings,
    ) -> Result<Prices, InputError> {
        let Some((_, listing)) = blueprints(objects)? else { return self.load(warnings).await };
        if self.live_prices || self.catalog.is_some() || !self.sold_out.is_empty() {
            let problem = "this cluster's prices are its blueprints', so leave them out";
            return Err(InputError::new("--catalog, --live-prices and --sold-out", problem));
        }
        let catalog = Catalog::new(listing);
        let (origin, currency) = (catalog.price_origin(), catalog.currency().to_owned());
        Ok(Prices { origin, currency, tariff: catalog.tariff(), ..self.load(warnings).await? })
    }
}

fn saved(file: &Path, warnings: &mut Warnings) -> Result<PriceList, InputError> {
    let text = std::io::read_to_string(input::open(file, MAX_CATALOG_MEBIBYTES)?);
    let text = text.map_err(|error| InputError::new(file.display(), error))?;
    let list: ServerTypeList = serde_path_to_error::deserialize(
        &mut serde_json::Deserializer::from_str(&text),
    )
    .map_err(|error| {
        InputError::new(
            file.display(),
            format_args!("not an answer of GET /v1/server_types: {error}"),
        )
    })?;
    if list.meta.next_page().is_some() {
        warnings.add(format!(
            "{} is only one page of the server types: save it with ?per_page=50",
            file.display()
        ));
    }
    Ok(PriceList::saved(list.server_types))
}
