//! The look-ups of a caller that is not known to be the API server.

use std::sync::Arc;

use cluster::Session;
use expr::Packed;
use policy_model::{
    ApiCall, KindSelector, LookupError, Lookups, OpenApi, Right, Roles, Served, ServiceCall,
    UserInfo,
    image_call::{ImageCall, ImageFault},
};
use serde_json::Value;

use crate::callers::Caller;

/// Each fails, but for the kinds and schemas that a merge needs.
pub struct Withheld(pub Session);

fn refuse<T>() -> Result<T, LookupError> {
    Err(LookupError::Failed(Caller::REFUSAL.into()))
}

impl Lookups for Withheld {
    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        self.0.served(kinds)
    }

    fn open_api(&self, api_version: &str) -> Result<OpenApi, LookupError> {
        self.0.open_api(api_version)
    }

    fn namespace(&self, _: &str) -> Result<Arc<Value>, LookupError> {
        refuse()
    }

    fn roles(&self, _: &UserInfo) -> Result<Roles, LookupError> {
        refuse()
    }

    fn get(&self, _: &Served, _: &str, _: &str) -> Result<Option<Value>, LookupError> {
        refuse()
    }

    fn list(&self, _: &Served, _: &str, _: &str) -> Result<Arc<[Packed]>, LookupError> {
        refuse()
    }

    fn config_map(&self, _: &str, _: &str) -> Result<Arc<Value>, LookupError> {
        refuse()
    }

    fn api_call(&self, _: &ApiCall<'_>) -> Result<Packed, LookupError> {
        refuse()
    }

    fn lacking(&self, _: &UserInfo, _: &str, _: &[Right]) -> Result<Vec<Right>, LookupError> {
        refuse()
    }

    fn service_call(&self, _: &ServiceCall<'_>) -> Result<Value, LookupError> {
        refuse()
    }

    fn global_context(&self, _: &str) -> Result<Packed, LookupError> {
        refuse()
    }

    fn image(&self, _: &ImageCall) -> Result<Value, ImageFault> {
        Err(ImageFault::Failed(Caller::REFUSAL.into()))
    }
}
