//! Bounds the pages of a list in bytes, though the API server takes only a number of objects.

use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http::{Request, Uri};

use super::error::Error;

/// The size that pages are kept near.
const USUAL_PAGE: usize = 1 << 20;
/// A page that grows past this is dropped, and asked for again with fewer objects.
const MAX_PAGE: usize = 4 << 20;
/// For one object, and for a server that has no pages.
pub const MAX_REPLY: usize = 32 << 20;

/// How many objects of one list fit a page.
pub struct Paging(AtomicUsize);

impl Default for Paging {
    fn default() -> Self {
        Self(usize::MAX.into())
    }
}

impl Paging {
    /// Sends a request by `fetch`, which reads at most the given bytes. If the request has a
    /// `limit`, the reply may hold fewer objects than that.
    pub async fn fetch<F: Future<Output = Result<Bytes, Error>>>(
        &self,
        request: Request<Bytes>,
        fetch: impl Fn(Request<Bytes>, usize) -> F,
    ) -> Result<Bytes, Error> {
        let asked =
            parameters(request.uri()).find_map(|it| it.strip_prefix("limit=")?.parse().ok());
        let Some(asked @ 1..): Option<usize> = asked else {
            return fetch(request, MAX_REPLY).await;
        };
        loop {
            let count = self.0.load(Ordering::Relaxed).min(asked);
            let most = if count == 1 { MAX_REPLY } else { MAX_PAGE };
            let mut request = request.clone();
            *request.uri_mut() = with_limit(request.uri(), count)?;
            match fetch(request, most).await {
                Err(Error::TooLong(_)) if count > 1 => {
                    self.0.store(count.div_ceil(16), Ordering::Relaxed);
                }
                Err(error) => return Err(error),
                Ok(page) => {
                    let fitting = count.saturating_mul(USUAL_PAGE) / page.len().max(1);
                    self.0.store(fitting.clamp(1, count.saturating_mul(4)), Ordering::Relaxed);
                    return Ok(page);
                }
            }
        }
    }
}

fn parameters(uri: &Uri) -> impl Iterator<Item = &str> {
    uri.query().unwrap_or_default().split('&')
}

fn with_limit(uri: &Uri, count: usize) -> Result<Uri, Error> {
    let limit = format!("limit={count}");
    let replaced = parameters(uri).map(|it| if it.starts_with("limit=") { &*limit } else { it });
    let query = replaced.collect::<Vec<_>>().join("&");
    format!("{}?{query}", uri.path()).parse().map_err(Error::transport)
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use super::*;

    /// Lists objects of these sizes, and returns the size of each page and the number of requests.
    async fn list(sizes: &[usize]) -> Result<(Vec<usize>, usize), Error> {
        let paging = Paging::default();
        let rest = RefCell::new(sizes);
        let requests = Cell::new(0);
        let serve = |request: Request<Bytes>, most| {
            requests.update(|count| count + 1);
            let query = request.uri().query().unwrap();
            let limit =
                query.strip_prefix("a=b&limit=").unwrap().strip_suffix("&continue=c").unwrap();
            let left = *rest.borrow();
            let (page, after) = left.split_at(left.len().min(limit.parse().unwrap()));
            let size = page.iter().sum();
            if size > most {
                return std::future::ready(Err(Error::TooLong(most)));
            }
            rest.replace(after);
            std::future::ready(Ok(vec![0; size].into()))
        };
        let mut pages = Vec::new();
        while !rest.borrow().is_empty() {
            let request =
                Request::get("/pods?a=b&limit=250&continue=c").body(Bytes::new()).unwrap();
            pages.push(paging.fetch(request, serve).await?.len());
        }
        Ok((pages, requests.get()))
    }

    #[tokio::test]
    async fn pages_shrink_for_large_objects_and_grow_again() {
        assert_eq!(list(&[1000; 1000]).await.unwrap(), (vec![250_000; 4], 4));

        let sizes = [&[1000; 1000][..], &[1_200_000; 20], &[1000; 1000]].concat();
        let (pages, requests) = list(&sizes).await.unwrap();
        assert_eq!(pages.iter().sum::<usize>(), sizes.iter().sum::<usize>());
        assert_eq!(pages.iter().max(), Some(&1_200_000));
        assert!(requests < 40, "{requests}");

        assert!(matches!(list(&[MAX_REPLY + 1]).await, Err(Error::TooLong(MAX_REPLY))));
    }
}
