//! The README's chart.

const LABELS: f64 = 250.0;
const BARS: f64 = 400.0;
const ROW: usize = 38;
const TOP: usize = 44;
const COLOURS: [&str; 2] = ["#1f6feb", "#9aa4af"];

/// One measure of both products.
pub struct Bars {
    title: String,
    /// How many times as fast as Debezium rowcast is.
    lead: f64,
    /// rowcast's figure, and then Debezium's.
    figures: [String; 2],
}

impl Bars {
    pub fn of_rates(title: String, rates: [f64; 2]) -> Self {
        Self {
            title,
            lead: rates[0] / rates[1],
            figures: rates.map(|it| format!("{it:.0} rows/s")),
        }
    }

    pub fn of_times(title: String, times: [f64; 2], unit: &str) -> Self {
        Self {
            title,
            lead: times[1] / times[0],
            figures: times.map(|it| format!("{it:.1} {unit}")),
        }
    }
}

/// The bars are in multiples of Debezium's speed, with the largest lead first.
pub fn draw(mut results: Vec<Bars>) -> String {
    results.sort_by(|one, other| other.lead.total_cmp(&one.lead));
    let unit = BARS / results.iter().map(|bars| bars.lead).fold(1.0, f64::max);
    let height = TOP + ROW * results.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='820' height='{height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LABELS}' y='24' font-size='14'>Speed of <tspan fill='{}'>rowcast</tspan> as a multiple of \
         <tspan fill='#59636e'>a tuned Debezium</tspan></text>\n",
        COLOURS[0]
    );
    for (index, Bars { title, lead, figures }) in results.iter().enumerate() {
        let top = TOP + ROW * index;
        svg += &format!(
            "<text x='{}' y='{}' text-anchor='end'>{}</text>\n",
            LABELS - 10.0,
            top + 18,
            title
        );
        for (bar, times) in [*lead, 1.0].into_iter().enumerate() {
            let (y, width, figure) = (top + 14 * bar, times * unit, &figures[bar]);
            let label = if bar == 0 { format!("{times:.1}× ({figure})") } else { figure.clone() };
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
