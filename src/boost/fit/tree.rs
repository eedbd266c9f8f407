//! A round's weak learner: one unit, or a Hamming tree grown best leaf first.

use super::candidate::Candidate;
use super::search::{Cut, Memory, Search, Sums};
use crate::boost::network::Branch;
use crate::context::Context;
use crate::error::Result;
use crate::memory;

/// A split that adds less than this to a tree's edge is rounding.
const LEAST_GAIN: f32 = 1e-6;

pub(super) struct Split<'a> {
    pub candidate: &'a Candidate,
    pub cut: u8,
    /// Its parent is counted among the tree's splits.
    pub branch: Option<Branch>,
    /// The leaves below and above the threshold. `None` is a side that is split further.
    pub leaves: [Option<u8>; 2],
}

struct Leaf {
    rows: Vec<u32>,
    at: Option<Branch>,
    best: Option<(usize, Cut)>,
}

/// Grows a tree from the `root` cut, and fills `leaf_of_row` for every fit row.
///
/// `sums` has a place for each leaf, and the first holds the root's.
pub(super) fn grow<'a>(
    context: &mut Context,
    search: Search,
    candidates: &[&'a Candidate],
    root: (usize, Cut),
    sums: &mut [Sums],
    leaf_of_row: &mut [u8],
) -> Result<Vec<Split<'a>>> {
    let most_leaves = sums.len();
    let rows = if most_leaves > 2 { memory::copied(search.rows)? } else { Vec::new() };
    let (mut leaves, mut splits) = (vec![Leaf { rows, at: None, best: None }], Vec::<Split>::new());
    let mut next = Some((0, root));
    leaf_of_row.fill(0);
    while let Some((old, (index, cut))) = next {
        let (candidate, new, parent) = (candidates[index], leaves.len(), splits.len() as u32);
        let branch = leaves[old].at;
        if let Some(Branch { parent, above }) = branch {
            splits[parent as usize].leaves[usize::from(above)] = None;
        }
        splits.push(Split { candidate, cut: cut.at, branch, leaves: [Some(old as u8), Some(new as u8)] });
        for (leaf, &bin) in leaf_of_row.iter_mut().zip(&candidate.bins) {
            *leaf = if (*leaf == old as u8) & (bin > cut.at) { new as u8 } else { *leaf };
        }
        if new + 1 == most_leaves {
            break;
        }

        // Only the smaller side's rows are read. The other's sums are what is left of the parent's.
        let [below, above] = partition(&leaves[old].rows, &candidate.bins, cut.at)?;
        let is_below_smaller = below.len() < above.len();
        let (parent_sums, new_sums) = sums.split_at_mut(new);
        let memory = Memory { kept: Some(&mut new_sums[0]), parent: Some(&mut parent_sums[old]) };
        let smaller =
            Search { rows: if is_below_smaller { &below } else { &above }, is_whole: false, ..search };
        let [mut above_cuts, mut below_cuts] = smaller.run(context, candidates, memory)?;
        if is_below_smaller {
            std::mem::swap(&mut above_cuts, &mut below_cuts);
            sums.swap(old, new);
        }
        let leaf = |rows, above, cuts: &[Cut]| Leaf {
            rows,
            at: Some(Branch { parent, above }),
            best: Cut::best(cuts),
        };
        leaves[old] = leaf(below, false, &below_cuts);
        leaves.push(leaf(above, true, &above_cuts));
        let proposals = leaves.iter().enumerate().filter_map(|(index, leaf)| Some((index, leaf.best?)));
        next = proposals
            .filter(|(_, (_, cut))| cut.gain > LEAST_GAIN)
            .max_by(|(_, (_, a)), (_, (_, b))| a.gain.total_cmp(&b.gain));
    }
    Ok(splits)
}

/// The rows at or below the cut, and those above it. Each row is written to both, which saves a branch.
fn partition(rows: &[u32], bins: &[u8], cut: u8) -> Result<[Vec<u32>; 2]> {
    let (mut below, mut above) = (memory::zeroed(rows.len())?, memory::zeroed(rows.len())?);
    let mut count_above = 0;
    for (seen, &row) in rows.iter().enumerate() {
        (below[seen - count_above], above[count_above]) = (row, row);
        count_above += usize::from(bins[row as usize] > cut);
    }
    below.truncate(rows.len() - count_above);
    above.truncate(count_above);
    Ok([below, above])
}
