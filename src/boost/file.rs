//! A network as named arrays. Whatever is read back is checked, so that predict can trust it.

use safetensors::Dtype;

use super::network::{Branch, Network, Node, Term, Unit};
use crate::error::{Result, ensure};
use crate::parameters::{Parameters, Stored};
use crate::{calibrate, limits, memory};

/// Far above any fitted α, and low enough that no sum of votes overflows.
const LARGEST_ALPHA: f32 = 1e3;

impl Stored for i8 {
    const TYPE: Dtype = Dtype::I8;
}

/// What a network must agree with.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub features: usize,
    pub classes: usize,
    pub has_image: bool,
}

/// What one unit takes in a file.
pub(super) fn unit_bytes(classes: usize, terms: usize) -> u64 {
    2 * classes as u64 + 8 * terms as u64 + 24
}

impl Network {
    pub fn store(&self, copy: usize, shape: Shape, parameters: &mut Parameters) -> Result<()> {
        let name = |array: &str| format!("boost.{copy}.{array}");
        let (units, count) = (&self.units, self.units.len());
        let term_count = units.iter().map(|unit| unit.terms.len()).sum();
        let (mut nodes, mut weights) =
            (memory::with_capacity(term_count)?, memory::with_capacity(term_count)?);
        let mut votes = memory::with_capacity(count * 2 * shape.classes)?;
        for unit in units {
            nodes.extend(unit.terms.iter().map(|term| term.node.number(shape.features) as u32));
            weights.extend(unit.terms.iter().map(|term| term.weight));
            votes.extend_from_slice(&unit.votes);
        }
        parameters.put(name("nodes"), &[term_count], &nodes)?;
        parameters.put(name("weights"), &[term_count], &weights)?;
        parameters.put(name("votes"), &[count, 2, shape.classes], &votes)?;
        parameters.put(name("temperature"), &[1], &[self.temperature])?;
        let mut put_floats = |array, field: fn(&Unit) -> f32| {
            parameters.put(name(array), &[count], &memory::collect(units.iter().map(field))?)
        };
        put_floats("thresholds", |unit| unit.threshold)?;
        put_floats("alphas", |unit| unit.alpha)?;
        let mut put_integers = |array, field: fn(&Unit) -> u32| {
            parameters.put(name(array), &[count], &memory::collect(units.iter().map(field))?)
        };
        put_integers("sizes", |unit| unit.terms.len() as u32)?;
        put_integers("rounds", |unit| unit.round)?;
        put_integers("layers", |unit| unit.layer)?;
        put_integers("branches", |unit| unit.branch.map_or(0, |at| 1 + 2 * at.parent + u32::from(at.above)))
    }

    pub fn restore(copy: usize, shape: Shape, parameters: &Parameters) -> Result<Self> {
        let name = |array: &str| format!("boost.{copy}.{array}");
        let (count, term_count) = (parameters.rows(&name("sizes"))?, parameters.rows(&name("nodes"))?);
        limits::check(count, limits::MAX_ROUNDS * limits::MAX_LEAVES, "units")?;
        let integers = |array| parameters.get::<u32>(&name(array), &[count]);
        let below_rounds = |array| {
            parameters.get_where(&name(array), &[count], |value: u32| (value as usize) < limits::MAX_ROUNDS)
        };
        let (sizes, branches) = (integers("sizes")?, integers("branches")?);
        let (rounds, layers) = (below_rounds("rounds")?, below_rounds("layers")?);
        let thresholds = parameters.get::<f32>(&name("thresholds"), &[count])?;
        let alphas = parameters
            .get_where(&name("alphas"), &[count], |alpha| (0.0..=LARGEST_ALPHA).contains(&alpha))?;
        let votes = parameters
            .get_where(&name("votes"), &[count, 2, shape.classes], |vote: i8| (-1..=1).contains(&vote))?;
        let nodes = parameters.get::<u32>(&name("nodes"), &[term_count])?;
        let weights = parameters.get::<f32>(&name("weights"), &[term_count])?;
        let temperature = parameters
            .get_where(&name("temperature"), &[1], |value| calibrate::TEMPERATURES.contains(&value))?[0];
        let sizes_agree = sizes.iter().map(|&size| u64::from(size)).sum::<u64>() == term_count as u64;
        ensure!(sizes_agree, ModelDamaged, "the model's filters do not add up to its {term_count} terms");
        ensure!(rounds.is_sorted(), ModelDamaged, "the model's rounds are out of order");

        let mut terms = nodes
            .iter()
            .zip(weights)
            .map(|(&number, weight)| Term { node: Node::from_number(number, shape.features as u32), weight });
        let mut units = memory::with_capacity(count)?;
        for (index, votes) in votes.chunks_exact(2 * shape.classes).enumerate() {
            let unit = Unit {
                terms: memory::collect(terms.by_ref().take(sizes[index] as usize))?,
                threshold: thresholds[index],
                alpha: alphas[index],
                votes: memory::copied(votes)?,
                branch: branches[index]
                    .checked_sub(1)
                    .map(|at| Branch { parent: at / 2, above: at % 2 == 1 }),
                round: rounds[index],
                layer: layers[index],
            };
            check_links(&unit, index, count, shape)?;
            units.push(unit);
        }
        Ok(Self { units, temperature })
    }
}

fn check_links(unit: &Unit, index: usize, count: usize, shape: Shape) -> Result<()> {
    for input in unit.inputs().chain(unit.branch.map(|branch| branch.parent as usize)) {
        ensure!(
            input < count,
            ModelDamaged,
            "the model's unit {index} reads unit {input}, which is out of range"
        );
        ensure!(
            input < index,
            ModelDamaged,
            "the model's unit {index} reads unit {input}, which does not come before it and so may form a cycle"
        );
    }
    let reads_image = unit.terms.iter().any(|term| matches!(term.node, Node::Integral(_)));
    ensure!(
        shape.has_image || !reads_image,
        ModelDamaged,
        "the model's unit {index} reads a node out of range: there is no image"
    );
    Ok(())
}
