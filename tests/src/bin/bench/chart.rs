//! The README's chart.

use rowcast_tests::workload::Workload;

use crate::drain::Figures;

const LABELS: f64 = 190.0;
const BARS: f64 = 400.0;
const ROW: usize = 38;
const TOP: usize = 44;
const COLOURS: [&str; 2] = ["#1f6feb", "#9aa4af"];

/// Each workload has rowcast's figures and then Debezium's. Bars are in multiples of the second.
pub fn draw(results: &[(&Workload, Vec<Figures>)]) -> String {
    let lead = |figures: &[Figures]| figures[0].rows_per_second / figures[1].rows_per_second;
    let unit = BARS / results.iter().map(|(_, figures)| lead(figures)).fold(1.0, f64::max);
    let height = TOP + ROW * results.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='740' height='{height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LABELS}' y='24' font-size='14'>Rows a second: <tspan fill='{}'>rowcast</tspan> as a multiple of \
         <tspan fill='#59636e'>a tuned Debezium</tspan></text>\n",
        COLOURS[0]
    );
    for (index, (workload, figures)) in results.iter().enumerate() {
        let top = TOP + ROW * index;
        svg += &format!(
            "<text x='{}' y='{}' text-anchor='end'>{}</text>\n",
            LABELS - 10.0,
            top + 18,
            workload.description
        );
        for (bar, times) in [lead(figures), 1.0].into_iter().enumerate() {
            let (y, width, rate) = (top + 14 * bar, times * unit, figures[bar].rows_per_second);
            let label =
                if bar == 0 { format!("{times:.1}× ({rate:.0})") } else { format!("{rate:.0}") };
            svg += &format!(
                "<rect x='{LABELS}' y='{y}' width='{width:.0}' height='13' fill='{}'/><text x='{:.0}' y='{}'>{label}</text>\n",
                COLOURS[bar],
                LABELS + width + 6.0,
                y + 11
            );
        }
    }
    svg + "</svg>\n"
}
