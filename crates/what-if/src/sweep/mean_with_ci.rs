//! A figure measured over several seeds.

use serde::Serialize;

/// A mean and its 95% confidence interval, from Student's t.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct MeanWithCi {
    /// The mean over the runs. It is infinite (`null` in JSON) if any run's figure is.
    pub mean: f64,
    /// Half the interval's width, or `None` for a single run or an infinite mean.
    pub margin: Option<f64>,
}

impl MeanWithCi {
    /// Sums up one value from each run.
    pub fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.into_iter().collect();
        let count = values.len() as f64;
        let Some(&first) = values.first() else { return Self::default() };
        if values.iter().any(|value| !value.is_finite()) {
            return Self { mean: f64::INFINITY, margin: None };
        }
        // Summing differences from the first gives equal values their exact mean and no margin.
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
        let margin = (values.len() > 1).then(|| {
            let variance =
                values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
            t_quantile(values.len() - 1) * (variance / count).sqrt()
        });
        Self { mean, margin }
    }
}

/// Returns the 97.5th percentile of Student's t.
fn t_quantile(degrees: usize) -> f64 {
    const FIRST: [f64; 9] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];
    // Beyond the table, the Cornish-Fisher expansion is good to three decimals.
    let n = degrees as f64;
    let expansion = 1.959_964 + 2.372_27 / n + 2.822_5 / n.powi(2) + 2.555_8 / n.powi(3);
    FIRST.get(degrees - 1).copied().unwrap_or(expansion)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(4, 2.776)]
    #[case(10, 2.228)]
    #[case(20, 2.086)]
    #[case(120, 1.980)]
    fn quantiles_are_those_of_a_printed_table(#[case] degrees: usize, #[case] quantile: f64) {
        assert!((t_quantile(degrees) - quantile).abs() < 0.001);
    }

    #[test]
    fn the_interval_is_t_times_the_standard_error() {
        // The variance of 1 to 5 is 2.5.
        let figure = MeanWithCi::new([1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(figure, MeanWithCi { mean: 3.0, margin: Some(2.776 * 0.5_f64.sqrt()) });
    }

    #[rstest]
    #[case(&[7.0], 7.0, None)]
    #[case(&[0.1, 0.1, 0.1], 0.1, Some(0.0))]
    #[case(&[1.0, f64::INFINITY], f64::INFINITY, None)]
    fn without_spread(#[case] values: &[f64], #[case] mean: f64, #[case] margin: Option<f64>) {
        assert_eq!(MeanWithCi::new(values.iter().copied()), MeanWithCi { mean, margin });
    }
}
