//! A request to the API, and the filtering, sorting and paging that all lists share.

use axum::body::Bytes;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{labels::Selector, refusal::Refusal};

const DEFAULT_PAGE_SIZE: usize = 25;
const MAX_PAGE_SIZE: usize = 50;

pub(crate) struct Call {
    pub(crate) method: String,
    /// Without `/v1`.
    pub(crate) path: String,
    pub(crate) query: Vec<(String, String)>,
    pub(crate) body: Bytes,
}

impl Call {
    pub(crate) fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.query.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let body: Value = serde_json::from_slice(&self.body)
            .map_err(|error| Refusal::new(400, "json_error", error.to_string()))?;
        serde_path_to_error::deserialize(body)
            .map_err(|error| Refusal::invalid(&error.path().to_string(), error.to_string()))
    }

    /// Answers with the page of `items` that the query asks for, under the key `name`.
    pub(crate) fn list(
        &self,
        name: &str,
        items: impl IntoIterator<Item = Value>,
    ) -> Result<Value, Refusal> {
        self.list_lazily(name, items.into_iter().map(|item| (item, ())), |item, ()| item)
    }

    /// Like [`Call::list`], but it filters and sorts summaries and completes only those on the page.
    pub(crate) fn list_lazily<T>(
        &self,
        name: &str,
        summaries: impl Iterator<Item = (Value, T)>,
        complete: impl Fn(Value, T) -> Value,
    ) -> Result<Value, Refusal> {
        let selector = Selector::parse(self.values("label_selector").last().unwrap_or_default())?;
        let mut items: Vec<_> = summaries
            .filter(|(item, _)| self.filters_accept(item) && selector.matches(&item["labels"]))
            .collect();
        self.sort(&mut items)?;

        let page = self.positive("page")?.unwrap_or(1);
        let per_page = self.positive("per_page")?.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
        let last_page = items.len().div_ceil(per_page).max(1);
        let pagination = json!({
            "page": page,
            "per_page": per_page,
            "previous_page": (page > 1).then(|| page - 1),
            "next_page": (page < last_page).then(|| page + 1),
            "last_page": last_page,
            "total_entries": items.len(),
        });
        let shown = items.into_iter().skip((page - 1).saturating_mul(per_page)).take(per_page);
        let shown: Vec<_> = shown.map(|(summary, rest)| complete(summary, rest)).collect();
        Ok(json!({name: shown, "meta": {"pagination": pagination}}))
    }

    /// A filter that is given several times accepts any of its values. An empty one is ignored.
    fn filters_accept(&self, item: &Value) -> bool {
        ["name", "status", "type", "architecture"].into_iter().all(|field| {
            let mut wanted = self.values(field).filter(|value| !value.is_empty()).peekable();
            wanted.peek().is_none() || wanted.any(|value| item[field] == value)
        })
    }

    fn sort<T>(&self, items: &mut [(Value, T)]) -> Result<(), Refusal> {
        let order = self.values("sort").next().unwrap_or("id");
        let (field, direction) = order.split_once(':').unwrap_or((order, "asc"));
        if !matches!((field, direction), ("id" | "name" | "created", "asc" | "desc")) {
            return Err(Refusal::invalid("sort", format!("cannot sort by {order:?}")));
        }
        items.sort_by_cached_key(|(item, _)| {
            (item[field].as_str().map(str::to_owned), item["id"].as_u64())
        });
        if direction == "desc" {
            items.reverse();
        }
        Ok(())
    }

    fn positive(&self, name: &str) -> Result<Option<usize>, Refusal> {
        let parse = |text: &str| text.parse().ok().filter(|&number| number > 0);
        let refusal = || Refusal::invalid(name, "must be a number from 1 up");
        self.values(name).last().map(|text| parse(text).ok_or_else(refusal)).transpose()
    }
}
