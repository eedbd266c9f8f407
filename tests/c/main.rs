//! Builds real C programs against the libraries and runs them. Only a C compiler and its binutils are needed.
#![cfg(target_os = "linux")]

mod abi;
mod examples;
mod hosts;
mod workshop;
