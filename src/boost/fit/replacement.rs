//! Swaps a full layer's least useful unit for a new one, when that lowers the loss.

use super::ledger::{Ballot, Ledger};
use super::table::Outputs;
use super::weights::loss_factor;
use crate::boost::network::Unit;
use crate::context::Context;
use crate::error::Result;
use crate::memory;
use crate::simd::LANES;

/// Judging a unit takes a pass over the rows, so only this many, those of least α, are judged.
const SHORTLIST: usize = 64;
/// A swap must lower the loss by more than rounding could.
const LEAST_FALL: f64 = 1e-5;

/// Tries to make room in `layer` for the unit `new`, which parts the rows as `leaf_of_row` does.
///
/// If the loss would fall, the old unit's votes are taken back, and its index is returned with the votes that
/// the new unit then earns. Otherwise the ledger is left as it was.
pub(super) fn make_room(
    context: &mut Context,
    ledger: &mut Ledger,
    (units, outputs): (&[Unit], &[Outputs]),
    new: &Unit,
    leaf_of_row: &[u8],
) -> Result<Option<(usize, Ballot)>> {
    let mut is_read = memory::filled(units.len(), false)?;
    new.inputs().for_each(|input| is_read[input] = true);
    for (index, unit) in units.iter().enumerate().rev() {
        if unit.alpha > 0.0 || is_read[index] {
            unit.inputs().for_each(|input| is_read[input] = true);
        }
    }
    let can_go =
        |&index: &usize| units[index].layer == new.layer && units[index].alpha > 0.0 && !is_read[index];
    let mut shortlist = memory::collect((0..units.len()).filter(can_go))?;
    shortlist.sort_unstable_by(|&a, &b| units[a].alpha.total_cmp(&units[b].alpha));

    let mut least: Option<(f64, usize, Vec<u8>, Ballot)> = None;
    for &index in shortlist.iter().take(SHORTLIST) {
        let mut sides = memory::zeroed::<u8>(outputs[index].len() * LANES)?;
        for (sides, bits) in sides.as_chunks_mut::<LANES>().0.iter_mut().zip(&outputs[index]) {
            *sides = std::array::from_fn(|lane| (bits >> lane & 1) as u8);
        }
        let recall = ledger.recount(context, &sides, &units[index].votes, -f64::from(units[index].alpha))?;
        let rise = loss_factor(recall.alpha, recall.edge);
        if least.as_ref().is_none_or(|least| rise < least.0) {
            least = Some((rise, index, sides, recall));
        }
    }
    let Some((rise, index, sides, recall)) = least else { return Ok(None) };
    ledger.cast(context, &sides, &recall)?;
    let ballot = ledger.elect(context, leaf_of_row, 2, false)?;
    if rise * loss_factor(ballot.alpha, ballot.edge) < 1.0 - LEAST_FALL {
        return Ok(Some((index, ballot)));
    }
    let again = ledger.recount(context, &sides, &recall.votes, -recall.alpha)?;
    ledger.cast(context, &sides, &again)?;
    Ok(None)
}
