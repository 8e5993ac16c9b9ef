//! Lines text up in columns.

/// A line for the headings, and one for each row. A column in which no row has a value is left out.
pub fn align<const N: usize>(headings: [&str; N], rows: &[[Option<String>; N]]) -> Vec<String> {
    let mut lines = vec![String::new(); rows.len() + 1];
    for (index, heading) in headings.into_iter().enumerate() {
        let column =
            Vec::from_iter(rows.iter().map(|row| row.get(index).and_then(Option::as_deref)));
        let Some(widest) = column.iter().flatten().map(|it| it.chars().count()).max() else {
            continue;
        };
        let width = widest.max(heading.len()) + 2;
        for (line, cell) in lines.iter_mut().zip([Some(heading)].into_iter().chain(column)) {
            *line += &format!("{:width$}", cell.unwrap_or("-"));
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}
