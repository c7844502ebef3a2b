//! Reads the bodies of reviews, within budgets of memory that no number of clients can exceed.
//!
//! Each class of size has a budget of its own, so that larger reviews never hold up smaller ones.
//! A guest's reviews also count against smaller budgets of its own, so that they never fill one.

use std::time::Duration;

use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout, timeout_at},
};

const MAX_BODY: usize = 8 << 20;
const MAX_REVIEWS: usize = 4096;
const MAX_WAITING: usize = 256;
/// Up to this size, [`MAX_REVIEWS`] is bound enough.
const SMALL: usize = 16 << 10;
const MEDIUM: usize = 256 << 10;
const MEDIUM_BUDGET: usize = 32 << 20;
const LARGE_BUDGET: usize = 2 * MAX_BODY;
/// JSON can take a hundred times its size once it is parsed. Past this it is heavy.
const LIGHT: usize = 4 << 20;
const HEAVY_BUDGET: usize = 128 << 20;

/// Why a request gets no review.
pub type Refusal = (StatusCode, String);

pub struct Intake {
    reviews: Semaphore,
    waiting: Semaphore,
    medium: Budget,
    large: Budget,
    heavy: Budget,
}

struct Budget {
    bytes: usize,
    left: Semaphore,
}

/// Of a guest's own budget, and of the one for all.
type Permits<'a> = [Option<SemaphorePermit<'a>>; 2];

/// A review's part of the budgets, until it is answered.
pub struct Share<'a> {
    _permits: [Permits<'a>; 3],
    pub size: Size,
}

#[derive(Clone, Copy)]
pub struct Size {
    /// About the bytes that the review takes once parsed.
    pub weight: usize,
    /// Whether parsing and judging it would hold a thread for long.
    pub is_large: bool,
}

impl Intake {
    pub fn new() -> Self {
        Self::with(MAX_REVIEWS, [MEDIUM_BUDGET, LARGE_BUDGET, HEAVY_BUDGET])
    }

    /// One guest's part of that.
    pub fn of_guest() -> Self {
        Self::with(MAX_REVIEWS / 4, [MEDIUM_BUDGET / 4, LARGE_BUDGET / 4, HEAVY_BUDGET / 4])
    }

    fn with(reviews: usize, budgets: [usize; 3]) -> Self {
        let [medium, large, heavy] =
            budgets.map(|bytes| Budget { bytes, left: Semaphore::new(bytes) });
        let waiting = Semaphore::new(MAX_WAITING);
        Self { reviews: Semaphore::new(reviews), waiting, medium, large, heavy }
    }

    pub async fn read<'a>(
        &'a self,
        guest: Option<&'a Self>,
        mut body: Incoming,
        deadline: Instant,
    ) -> Result<(Vec<u8>, Share<'a>), Refusal> {
        let late = (StatusCode::REQUEST_TIMEOUT, "the AdmissionReview could not be read in time");
        let read = timeout_at(deadline, self.admit(guest, &mut body)).await;
        let read = read.unwrap_or_else(|_| Err((late.0, late.1.into())));
        if read.is_err() {
            // A client that is still sending would see a reset in place of the answer.
            tokio::spawn(timeout(Duration::from_secs(5), async move {
                let mut rest = Limited::new(body, 8 * MAX_BODY);
                while let Some(Ok(_)) = rest.frame().await {}
            }));
        }
        read
    }

    async fn admit<'a>(
        &'a self,
        guest: Option<&'a Self>,
        body: &mut Incoming,
    ) -> Result<(Vec<u8>, Share<'a>), Refusal> {
        let enter = |intake: &'a Self| intake.reviews.try_acquire().map_err(|_| busy());
        let places = [guest.map(enter).transpose()?, Some(enter(self)?)];
        let announced = body.size_hint().exact();
        let size = announced.map_or(MAX_BODY, |size| size.try_into().unwrap_or(usize::MAX));
        let unparsed = match size {
            _ if size <= SMALL => Permits::default(),
            _ if size <= MEDIUM => self.take_both(guest, |it| &it.medium, size).await?,
            _ if size <= MAX_BODY => self.take_both(guest, |it| &it.large, size).await?,
            _ => return Err(too_long()),
        };
        let mut bytes = Vec::with_capacity(if announced.is_some() { size } else { SMALL });
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > size {
                return Err(too_long());
            }
            bytes.extend_from_slice(&data);
        }
        let weight = cluster::object::weigh(&bytes, LIGHT / 16);
        let parsed = match weight {
            weight if weight <= LIGHT => Permits::default(),
            weight if weight <= HEAVY_BUDGET => {
                self.take_both(guest, |it| &it.heavy, weight).await?
            }
            _ => {
                let most = HEAVY_BUDGET >> 20;
                let text = format!("an AdmissionReview may take at most {most} MiB once parsed");
                return Err((StatusCode::PAYLOAD_TOO_LARGE, text));
            }
        };
        let is_large = bytes.len() > MEDIUM || weight > LIGHT;
        Ok((bytes, Share { _permits: [places, unparsed, parsed], size: Size { weight, is_large } }))
    }

    async fn take_both<'a>(
        &'a self,
        guest: Option<&'a Self>,
        class: fn(&Self) -> &Budget,
        bytes: usize,
    ) -> Result<Permits<'a>, Refusal> {
        let own = match guest {
            Some(guest) => Some(guest.take(class(guest), bytes).await?),
            None => None,
        };
        Ok([own, Some(self.take(class(self), bytes).await?)])
    }

    /// A review that is larger than a guest's budget takes all of that.
    async fn take<'a>(
        &self,
        budget: &'a Budget,
        bytes: usize,
    ) -> Result<SemaphorePermit<'a>, Refusal> {
        let bytes = bytes.min(budget.bytes).try_into().map_err(|_| too_long())?;
        if let Ok(share) = budget.left.try_acquire_many(bytes) {
            return Ok(share);
        }
        let _place = self.waiting.try_acquire().map_err(|_| busy())?;
        budget.left.acquire_many(bytes).await.map_err(|_| busy())
    }
}

fn too_long() -> Refusal {
    (StatusCode::PAYLOAD_TOO_LARGE, format!("an AdmissionReview may have at most {MAX_BODY} bytes"))
}

fn busy() -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, "too many reviews are waiting".into())
}
