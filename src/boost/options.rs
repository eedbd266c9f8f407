//! The choices that boosting takes.

use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;

/// Declares an enumeration with the names that model files and the command line use.
macro_rules! named {
    ($(#[$outer:meta])* $type:ident { $($(#[$inner:meta])* $variant:ident = $name:literal,)+ }) => {
        $(#[$outer])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $type {
            $($(#[$inner])* #[serde(rename = $name)] $variant,)+
        }

        impl $type {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name used in model files and on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}

named! {
    /// A family of weighted sums of nodes. A unit is a threshold on one of them.
    Filter {
        /// One node: a decision stump.
        Single = "single",
        /// The sum of two nodes, or in contrast their difference.
        Double = "double",
        /// The five Viola-Jones patterns. It needs an image, and is for the first layer.
        Haar = "haar",
        /// The box that two nodes span, or in contrast its halves. It needs an image or coordinates.
        Rectangular = "rectangular",
        /// The nodes within a radius of one, or in contrast that disc against the ring around it.
        Circular = "circular",
        /// The nodes within a summed distance of two, in contrast signed by the nearer one.
        Ellipsoidal = "ellipsoidal",
        /// All nodes, with a perceptron's weights.
        Free = "free",
    }
}

named! {
    /// How units come to read other units.
    #[derive(Default)]
    Growth {
        /// One layer, which reads the features.
        #[default]
        None = "none",
        /// Each layer in turn gets a fixed number of rounds, and reads the layer below.
        Strong = "strong",
        /// Every layer proposes a unit each round, and the best edge wins.
        Competitive = "competitive",
        /// One pool of the features and all units so far.
        Soft = "soft",
    }
}

named! {
    /// How far apart two nodes are.
    Distance {
        /// Euclidean, between coordinates. A unit lies at the |weight|-weighted mean of its inputs.
        Coordinate = "coordinate",
        /// The share of rows on which two units disagree; with a feature, 1 - correlation.
        Output = "output",
        /// The share of classes whose votes differ, or agree if that is less. A feature votes for the
        /// classes in which it is above its mean.
        Vote = "vote",
        /// 1 - the Tanimoto coefficient of 0/1 outputs. A feature is 1 above its mean.
        Tanimoto = "tanimoto",
        /// The caller's own, between features. A unit stands where its heaviest input does.
        Custom = "custom",
    }
}

named! {
    /// Whether generated filters take their contrast form.
    #[derive(Default)]
    Contrast {
        /// Both forms compete.
        #[default]
        Mixed = "mixed",
        /// Only the plain form.
        Never = "never",
        /// Only the contrast form.
        Always = "always",
    }
}

named! {
    /// How scores become probabilities.
    #[derive(Default)]
    Calibration {
        /// A side fit on nine tenths of the rows chooses a temperature on the rest; under 2000 rows,
        /// several do. A bagged copy uses the rows that its sample left out.
        #[default]
        Temperature = "temperature",
        /// AdaBoost's own link, which grows overconfident with the rounds. It saves the side fit.
        None = "none",
    }
}

/// The shape of a picture whose pixels are the features, row after row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Rows of pixels.
    pub height: usize,
    /// Pixels in a row.
    pub width: usize,
}

/// The caller's distances between features: finite, and not negative.
#[derive(Clone, Copy)]
pub enum CustomDistances<'a> {
    /// Features × features.
    Matrix(Matrix<'a>),
    /// Called with two features' columns, on the thread that called the fit.
    Callback(&'a dyn Fn(usize, usize) -> f32),
}

impl std::fmt::Debug for CustomDistances<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Matrix(matrix) => matrix.fmt(f),
            Self::Callback(_) => f.write_str("Callback"),
        }
    }
}

/// Options for [`Model::boost`](crate::Model::boost). With no `filters` and no `growth` it follows the
/// default recipe, small trees of generated filters, which needs no tuning.
///
/// ```
/// use arcmix::{BoostOptions, Context, Filter, FitData, Growth, Kind, Matrix, Member, Model, Node};
///
/// # fn main() -> arcmix::Result<()> {
/// // The parity of two bits, which no sum of stumps can learn.
/// let cells = [[0.0f32, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]];
/// let bits = [0, 0, 0, 0, 1, 1, 1, 2, 2, 3].map(|cell| cells[cell]);
/// let labels = bits.map(|[a, b]| i32::from(a != b));
/// let members = [Member::new(Kind::Raw, Matrix::new(bits.as_flattened(), 2)?)];
///
/// // Stumps below, and above them thresholds on the sum or difference of two.
/// let mut options = BoostOptions::new(50, &[Filter::Single]);
/// options.growth = Growth::Competitive;
/// let model = Model::boost(&mut Context::new(1)?, &FitData::new(&members, &labels), &options, None)?;
///
/// let mut terms = model.units(0)?.iter().flat_map(|unit| &unit.terms);
/// assert!(terms.any(|term| matches!(term.node, Node::Unit(_))));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BoostOptions<'a> {
    /// The rounds of boosting. If unset 1000, or fewer where the side fit shows that more overfit.
    pub rounds: Option<usize>,
    /// The families that the first layer draws on. With growth the default is `Single`.
    pub filters: Vec<Filter>,
    /// Leaves of each round's Hamming tree. If unset 2, which is one unit, or 8 to 32 in the default recipe.
    pub leaves: Option<usize>,
    /// The shape of the picture, if the features are its pixels.
    pub image: Option<Image>,
    /// Seeds all sampling. The same data and seed give the same model.
    pub seed: u64,
    /// A weight per row: finite, and not negative.
    pub row_weights: Option<&'a [f32]>,
    /// How scores become probabilities.
    pub calibration: Calibration,
    /// Stop once the loss on held-out rows has not fallen for this many rounds, and keep the best round.
    pub patience: Option<usize>,
    /// Fit this many copies on bootstrap samples. The model averages their probabilities.
    pub bags: Option<usize>,
    /// Multiplies each α; above 0 and at most 1. If unset 1, or 0.3 in the default recipe.
    pub rate: Option<f64>,

    /// How units come to read other units.
    pub growth: Growth,
    /// The families that the upper layers draw on; `Double` if empty.
    pub upper_filters: Vec<Filter>,
    /// For strong and competitive growth, the number of layers; 5 if nothing else settles it.
    pub layers: Option<usize>,
    /// The most rounds that a layer holds. For strong growth the default shares the rounds out evenly.
    pub layer_size: Option<usize>,
    /// For competitive and soft growth, the rounds that the first layer has to itself.
    pub warm_up: usize,
    /// A layer reads every layer below it, and the features.
    pub degenerate: bool,
    /// For strong growth: lower layers only supply features, so their votes go and the weights restart.
    pub preprocessing: bool,
    /// A full layer swaps out its least useful unit that nothing reads, when the loss falls.
    pub replacement: bool,
    /// Layers use free filters over the whole layer below.
    pub complete: bool,

    /// The distance between nodes. If unset: custom if given, else by coordinates if any, else by outputs.
    pub distance: Option<Distance>,
    /// Features × axes: where each feature lies. An image gives its pixels' positions.
    pub coordinates: Option<Matrix<'a>>,
    /// The distances for [`Distance::Custom`].
    pub custom_distances: Option<CustomDistances<'a>>,
    /// Whether generated filters take their contrast form.
    pub contrast: Contrast,
    /// Circular and ellipsoidal filters weigh their nodes by a Gaussian of the distance.
    pub gaussian: bool,
    /// A double's second node is one of this many nearest to its first.
    pub near: Option<usize>,

    /// The generated filters that a layer searches each round; if unset 128, or as few as 32 in the default recipe.
    /// If set, it bounds the stumps searched too.
    pub candidates: Option<usize>,
    /// Search a sample of at most about this many rows, drawn by weight each round. Votes and α use every
    /// row. If unset it grows with the rows, and `Single` searches them all up to 16,384 rows or 64 features.
    pub search_rows: Option<usize>,
    /// The most intervals that a feature's thresholds cut it into, from 2 to 256; 64 if unset.
    pub bins: Option<usize>,
}

impl BoostOptions<'_> {
    /// Plain AdaBoost.MH with one unit a round from these families.
    pub fn new(rounds: usize, filters: &[Filter]) -> Self {
        Self { rounds: Some(rounds), filters: filters.to_vec(), ..Self::default() }
    }
}
