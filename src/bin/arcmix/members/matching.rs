//! Matches the members on a command line to those of a model.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use arcmix::Description;

use super::Members;

type Names<'a> = [Option<&'a str>];

fn are_distinct(names: &Names) -> bool {
    names.iter().flatten().collect::<HashSet<_>>().len() == names.iter().flatten().count()
}

fn both_lists(given: &Names, known: &Names) -> String {
    let list = |names: &Names| names.iter().map(|name| name.unwrap_or("-")).collect::<Vec<_>>().join(", ");
    format!("the members given are ({}), but the model's are ({})", list(given), list(known))
}

impl Members {
    /// Puts the members in the model's order, and checks their number and widths.
    pub fn match_to(&mut self, model: &Description) -> Result<()> {
        self.check_count(model)?;
        self.order_by_name(model)?;
        for (member, info) in model.members.iter().enumerate() {
            let Some(array) = self.array_of(member) else { continue };
            let [_, rows, columns] = array.dimensions()?;
            ensure!(
                columns == info.columns,
                "{}: member {member}: its shape is {rows} x {columns}, not {rows} x {}, the width at the fit",
                array.origin,
                info.columns
            );
        }
        self.check_kinds(|member| model.members[member].kind)
    }

    /// The names given, and the model's.
    fn names<'a>(&'a self, model: &'a Description) -> [Vec<Option<&'a str>>; 2] {
        let given = (0..self.count()).map(|member| self.name(member)).collect();
        [given, model.members.iter().map(|member| member.name.as_deref()).collect()]
    }

    fn check_count(&self, model: &Description) -> Result<()> {
        let ([given, known], first) = (self.names(model), &self.arrays[0]);
        let (count, fitted) = (given.len(), known.len());
        if count == fitted {
            return Ok(());
        }
        let mut advice = self.swap_advice(|_, members| members == fitted);
        if advice.is_empty() && count < fitted {
            advice = "; write `none` for each one that is left out".into();
        }
        let has_names = [&given, &known].iter().all(|names| names.iter().any(Option::is_some));
        bail!(
            "{}{}: {count} members were given, as {:?}, but the model was fitted on {fitted}, as [{fitted}, rows, {}]{}{advice}",
            first.origin,
            if self.arrays.len() > 1 { " and others" } else { "" },
            [count, self.rows, first.dimensions()?[2]],
            model.members[0].columns,
            if has_names { format!("; {}", both_lists(&given, &known)) } else { String::new() }
        )
    }

    /// Members go by position, unless their names are distinct and a known one stands in another position.
    /// Then all must match by name.
    fn order_by_name(&mut self, model: &Description) -> Result<()> {
        let [given, known] = self.names(model);
        let is_known = |name: &Option<&str>| name.is_some() && known.contains(name);
        let is_misplaced = given.iter().zip(&known).any(|(name, here)| name != here && is_known(name));
        if !(is_misplaced && are_distinct(&given) && are_distinct(&known)) {
            return Ok(());
        }
        let both = both_lists(&given, &known);
        let all_match = given.iter().zip(&self.slots).all(|(name, slot)| slot.is_none() || is_known(name));
        ensure!(all_match, "{both}; give them in that order or by those names");
        // The mask's columns could follow either order.
        ensure!(self.mask.is_none(), "{both}; with --present, give them in that order");
        let slot_of = |name| self.slots[given.iter().position(|given| given.is_some() && given == name)?];
        self.slots = known.iter().map(slot_of).collect();
        Ok(())
    }
}
