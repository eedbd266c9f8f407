//! Builds and loads `peer.cpp`, and gives it models in the form that it likes.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::process::Command;
use std::ptr::null;

use arcmix::{Method, Model};
use safetensors::SafeTensors;

#[repr(C)]
pub struct Batch {
    pub members: *const *const c_void,
    pub count: usize,
    pub rows: usize,
    pub classes: usize,
    pub element: i32,
    pub are_logits: i32,
    pub scale: f32,
    pub threads: i32,
}

#[repr(C)]
pub struct Density {
    pub points: *const f32,
    pub scales: *const f32,
    pub offsets: *const f32,
    pub ends: *const u32,
}

#[repr(C)]
pub struct Auto {
    arrays: [*const f32; 9],
    landmarks: usize,
    sharpness: f32,
    trust: f32,
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)+) => {
        pub struct Peer {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
        }

        impl Peer {
            fn bind(library: &'static libloading::Library) -> Self {
                // SAFETY: the signatures are those in `peer.cpp`, and the library is never unloaded.
                unsafe { Self { $($name: *library.get(concat!("peer_", stringify!($name))).unwrap(),)+ } }
            }
        }
    };
}

functions! {
    blas_core() -> *const c_char;
    arcs(*const f32, usize, usize, *const f32, usize, *mut f32, i32);
    paired_arcs(*const f32, *const f32, usize, usize, *mut f32, i32);
    gaussians(*const f32, usize, usize, *const f32, usize, *const f32, *mut f32, i32);
    kde(*const f32, usize, usize, *const Density, usize, *mut f32, i32);
    predict_kde(*const Batch, *const Density, *mut f32);
    predict_gaussian(*const Batch, *const Density, *mut f32);
    predict_auto(*const Batch, *const Auto, *mut f32);
    weight_step(*const f32, *const i32, usize, usize, usize, usize, *const f64, f64, *mut f64, i32) -> f64;
    multiply_adds(usize, f32) -> f32;
    read(*const f32, usize) -> f32;
    write(*mut f32, usize, f32);
}

impl Peer {
    /// Must run before any other thread starts. Also gives the name of the kernels that OpenBLAS chose.
    pub fn build() -> (Self, String) {
        let (object, library) = (
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("peer.o"),
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("libpeer.so"),
        );
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peer/peer.cpp");
        let width = if cfg!(target_arch = "x86_64") { "-mprefer-vector-width=512" } else { "-O3" };
        let run = |command: &mut Command| {
            assert!(
                command.status().is_ok_and(|status| status.success()),
                "the peer needs g++ and libopenblas-dev"
            )
        };
        run(Command::new("g++")
            .args(["-std=c++17", "-O3", "-march=native", width, "-ffast-math", "-fopenmp", "-fPIC", "-c"])
            .arg(source)
            .arg("-o")
            .arg(&object));
        // Linked without -ffast-math, which would switch denormals off for arcmix too.
        run(Command::new("g++")
            .args(["-shared", "-fopenmp"])
            .arg(object)
            .args(["-lopenblas", "-lm", "-o"])
            .arg(&library));
        // SAFETY: no other thread runs yet, and the library's constructors are OpenBLAS's and OpenMP's.
        unsafe {
            // OpenBLAS must choose its own kernels, and OpenMP's threads must not spin through our turn.
            ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"].into_iter().for_each(|name| std::env::remove_var(name));
            std::env::set_var("OPENBLAS_NUM_THREADS", "1");
            std::env::set_var("GOMP_SPINCOUNT", "20000");
            let peer = Self::bind(Box::leak(Box::new(libloading::Library::new(&library).unwrap())));
            let core = CStr::from_ptr((peer.blas_core)()).to_string_lossy().into_owned();
            (peer, core)
        }
    }
}

/// Rows × columns as columns × rows.
pub fn transposed(values: &[f32], columns: usize) -> Vec<f32> {
    (0..columns).flat_map(|column| values[column..].iter().step_by(columns).copied()).collect()
}

/// A model's used members, and its parameters as the peer takes them.
pub struct PeerModel {
    pub used: Vec<usize>,
    method: Method,
    pub densities: Vec<Density>,
    auto: Option<Auto>,
    /// What the pointers above point into.
    floats: Vec<Vec<f32>>,
    ends: Vec<Vec<u32>>,
}

impl PeerModel {
    pub fn new(model: &Model) -> Self {
        let (bytes, description) = (model.to_bytes().unwrap(), model.description());
        let file = SafeTensors::deserialize(&bytes).unwrap();
        let used =
            (0..description.members.len()).filter(|&member| description.members[member].used).collect();
        let mut peer = Self {
            used,
            method: description.method,
            densities: Vec::new(),
            auto: None,
            floats: Vec::new(),
            ends: Vec::new(),
        };
        match description.method {
            Method::Auto => peer.read_auto(&file, description.classes),
            _ => peer
                .used
                .clone()
                .into_iter()
                .for_each(|member| peer.read_density(&file, member, description.members[member].weight)),
        }
        peer
    }

    fn keep(&mut self, values: Vec<f32>) -> *const f32 {
        self.floats.push(values);
        self.floats.last().filter(|values| !values.is_empty()).map_or(null(), |values| values.as_ptr())
    }

    fn read_density(&mut self, file: &SafeTensors, member: usize, alpha: f64) {
        let name = |array: &str| format!("density.{member}.{array}");
        let prior: Vec<f32> = array(file, "mixture.prior");
        let offset = |(log, share): (f64, &f32)| ((alpha * f64::from(*share)).ln() - log) as f32;
        let ends = array::<u32>(file, &name("sizes"))
            .into_iter()
            .scan(0, |end, size| Some(std::mem::replace(end, *end + size) + size));
        self.ends.push(ends.collect());
        let density = Density {
            points: self.keep(transposed(&array(file, &name("points")), prior.len())),
            scales: self.keep(
                array(file, &name("widths"))
                    .iter()
                    .map(|width: &f64| (0.5 / (width * width)) as f32)
                    .collect(),
            ),
            offsets: self
                .keep(array(file, &name("log_normalisers")).into_iter().zip(&prior).map(offset).collect()),
            ends: self.ends.last().unwrap().as_ptr(),
        };
        self.densities.push(density);
    }

    fn read_auto(&mut self, file: &SafeTensors, classes: usize) {
        let (get, width) = (|name: &str| array::<f32>(file, name), self.used.len() * classes);
        let (skills, landmarks) = (get("kernel.skills"), get("kernel.landmarks"));
        let gains: Vec<f32> = skills
            .iter()
            .zip(get("kernel.typical"))
            .map(|(skill, typical)| skill / typical / skills.iter().sum::<f32>())
            .collect();
        let gained = |power: i32, factor: f32| {
            (0..landmarks.len())
                .map(|cell| factor * gains[cell % width / classes] * landmarks[cell].powi(power))
                .collect::<Vec<_>>()
        };
        let (count, by_input) = (landmarks.len() / width, |values: Vec<f32>| {
            if values.is_empty() { values } else { transposed(&values, values.len() / classes) }
        });
        let arrays = [
            get("pool.weights"),
            get("pool.bias"),
            by_input(get("linear.coefficients")),
            get("linear.offsets"),
            self.used.iter().flat_map(|member| get(&format!("kernel.{member}.centre"))).collect(),
            gains.clone(),
            if count > 0 { transposed(&gained(1, -2.0), width) } else { Vec::new() },
            gained(2, 1.0).chunks(width).map(|squares| squares.iter().sum()).collect(),
            by_input(get("kernel.coefficients")),
        ];
        let (sharpness, trust) =
            (get("kernel.sharpness").first().copied().unwrap_or(0.0), get("pool.trust")[0]);
        self.auto =
            Some(Auto { arrays: arrays.map(|values| self.keep(values)), landmarks: count, sharpness, trust });
    }

    /// # Safety
    /// `batch` must describe the used members, and `result` must hold its rows × classes.
    pub unsafe fn predict(&self, peer: &Peer, batch: &Batch, result: &mut [f32]) {
        // SAFETY: the caller's condition; the model's own pointers live as long as it does.
        unsafe {
            match (&self.auto, self.method) {
                (Some(auto), _) => (peer.predict_auto)(batch, auto, result.as_mut_ptr()),
                (_, Method::Kde) => (peer.predict_kde)(batch, self.densities.as_ptr(), result.as_mut_ptr()),
                _ => (peer.predict_gaussian)(batch, self.densities.as_ptr(), result.as_mut_ptr()),
            }
        }
    }
}

/// Empty if the file has no such array.
pub fn array<T: bytemuck::Pod>(file: &SafeTensors, name: &str) -> Vec<T> {
    file.tensor(name).map_or(Vec::new(), |tensor| bytemuck::pod_collect_to_vec(tensor.data()))
}
