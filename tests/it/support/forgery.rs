//! Model files with a right checksum and any contents. The fuzz target uses this file too.

use std::collections::BTreeMap;

use arcmix::{Batch, Context, ErrorKind, Kind, Matrix, Method, Model, Outputs, RowStatus};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

/// Larger models are loaded, but not run.
const MOST_CELLS: usize = 1 << 16;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub element: String,
    pub shape: Vec<usize>,
    /// Repeated or cut to fit the shape.
    pub bytes: Vec<u8>,
}

impl Tensor {
    pub fn element_bytes(&self) -> usize {
        match &self.element[..] {
            "F64" => 8,
            "F32" | "U32" => 4,
            _ => 1,
        }
    }
}

/// A model file taken apart.
#[derive(Clone, Debug)]
pub struct Parts {
    pub description: Value,
    pub tensors: BTreeMap<String, Tensor>,
}

impl Parts {
    /// Needs only a header that is JSON: wrong lengths and offsets are forgiven.
    pub fn of(file: &[u8]) -> Option<Self> {
        let mut parser =
            serde_json::Deserializer::from_slice(file.get(8..)?).into_iter::<BTreeMap<String, Value>>();
        let mut header = parser.next()?.ok()?;
        let data = file.get(8 + parser.byte_offset().next_multiple_of(8)..)?;
        let description = serde_json::from_str(header.remove("__metadata__")?["arcmix"].as_str()?).ok()?;
        header.remove("checksum");
        let tensor = |(name, info): (String, Value)| {
            let [start, end]: [usize; 2] = serde_json::from_value(info["data_offsets"].clone()).ok()?;
            let (element, shape) =
                (info["dtype"].as_str()?.into(), serde_json::from_value(info["shape"].clone()).ok()?);
            Some((name, Tensor { element, shape, bytes: data.get(start..end).unwrap_or_default().into() }))
        };
        Some(Self { description, tensors: header.into_iter().filter_map(tensor).collect() })
    }

    /// A sound container, which leaves out tensors that would be huge.
    pub fn assemble(&self) -> Vec<u8> {
        let (mut header, mut data) =
            (json!({"__metadata__": {"arcmix": self.description.to_string()}}), Vec::new());
        for (name, tensor) in &self.tensors {
            let cells = tensor.shape.iter().try_fold(1usize, |cells, &length| cells.checked_mul(length));
            let Some(cells) = cells.filter(|&cells| cells <= MOST_CELLS) else { continue };
            let (start, end) = (data.len(), data.len() + cells * tensor.element_bytes());
            data.extend(tensor.bytes.iter().cycle().take(end - start));
            data.resize(end, 0);
            header[name] =
                json!({"dtype": tensor.element, "shape": tensor.shape, "data_offsets": [start, end]});
        }
        header["checksum"] =
            json!({"dtype": "U8", "shape": [8], "data_offsets": [data.len(), data.len() + 8]});
        let mut header = header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        with_checksum(&[&(header.len() as u64).to_le_bytes()[..], &header, &data].concat())
    }
}

pub fn with_checksum(covered: &[u8]) -> Vec<u8> {
    [covered, &xxh3_64(covered).to_le_bytes()].concat()
}

/// Checks that a file is refused, or else gives a model that answers, scores and saves. Says whether it loaded.
pub fn loads_and_works(context: &mut Context, file: &[u8]) -> bool {
    let model = match Model::from_bytes(file) {
        Ok(model) => model,
        Err(error) => {
            assert!(error.kind() != ErrorKind::Internal && !error.to_string().contains('\n'), "{error}");
            return false;
        }
    };
    let (members, classes) = (&model.description().members, model.description().classes);
    if members.iter().map(|member| member.columns + classes).sum::<usize>() <= MOST_CELLS / 16 {
        // One row and many take different loops.
        [1, 21].into_iter().for_each(|rows| run(context, &model, rows));
    }
    serde_json::from_str::<Value>(&model.to_json()).unwrap();
    Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    true
}

fn run(context: &mut Context, model: &Model, rows: usize) {
    let description = model.description();
    let (members, classes) = (description.members.len(), description.classes);
    let outputs_of = |member: &arcmix::MemberInfo| -> Vec<f32> {
        let cell = |cell: usize| match (member.kind, member.columns) {
            (Kind::Probs, 1) => cell as f32 / rows as f32,
            (Kind::Probs, columns) => f32::from(cell % columns == cell / columns % columns),
            _ => 9.0 * (cell as f32 + 1.0).sin(),
        };
        (0..rows * member.columns).map(cell).collect()
    };
    let values: Vec<_> = description.members.iter().map(outputs_of).collect();
    let matrices: Vec<_> =
        values.iter().map(|values| Some(Matrix::new(values, values.len() / rows).unwrap())).collect();
    let mask: Vec<u8> = (0..rows * members).map(|cell| u8::from(cell % 7 > 2)).collect();
    let whole = Batch::new(rows, &matrices);
    for batch in [whole, whole.present(&mask)] {
        let [mut probabilities, mut novelty, mut logs, mut each] =
            [classes, 1, classes, members * classes].map(|per_row| vec![f32::NAN; rows * per_row]);
        let (mut labels, mut statuses) = (vec![-1; rows], vec![RowStatus::ANSWERED; rows]);
        let mut outputs =
            Outputs::new().probabilities(&mut probabilities).labels(&mut labels).status(&mut statuses);
        if description.method != Method::Boost {
            outputs = outputs.novelty(&mut novelty);
        }
        if matches!(description.method, Method::Gaussian | Method::Kde) {
            outputs = outputs.log_densities(&mut logs).member_log_densities(&mut each);
        }
        model.reserve(context, rows).unwrap();
        model.predict(context, &batch, outputs).unwrap();
        assert!(probabilities.iter().all(|share| (0.0..=1.001).contains(share)), "{probabilities:?}");
        // This predicts again without log-densities, which lets a KDE skip, and needs every label to be a class.
        model.evaluate(context, &batch, &labels).unwrap();
    }
}
