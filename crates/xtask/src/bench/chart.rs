//! The README's chart. It has no background, and its colours stand out against white and against black.

use super::Headline;

const WIDTH: usize = 720;
const ROW: usize = 40;
const TOP: usize = 36;
/// Where the bars start, and how long the longest is.
const LEFT: usize = 200;
const LONGEST: f64 = 460.0;
const INK: &str = "#767d86";
const BAR: &str = "#2f81d8";

pub fn draw(headlines: &[Headline]) -> String {
    let scale = LONGEST / headlines.iter().map(|headline| headline.ratio).fold(1.0, f64::max);
    let row = |(number, Headline { job, peer, ratio }): (usize, &Headline)| {
        let top = TOP + ROW * number;
        let length = scale * ratio;
        let label = LEFT - 12;
        let figure = if *ratio < 10.0 { format!("{ratio:.1}") } else { format!("{ratio:.0}") };
        format!(
            r#"<g transform="translate(0 {top})">
  <text x="{label}" y="14" text-anchor="end" font-weight="600">{job}</text>
  <text x="{label}" y="29" text-anchor="end" font-size="12">beside {peer}</text>
  <rect x="{LEFT}" y="5" width="{length:.0}" height="22" rx="2" fill="{BAR}"/>
  <text x="{:.0}" y="21" font-weight="600" fill="{BAR}">{figure}×</text>
</g>
"#,
            LEFT as f64 + length + 8.0
        )
    };
    let rows = headlines.iter().enumerate().map(row).collect::<String>();
    let bottom = TOP + ROW * headlines.len();
    let height = bottom + 18;
    let level = LEFT as f64 + scale;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img"
  font-family="system-ui, sans-serif" font-size="14" fill="{INK}">
<title>How many times as fast Warpsmith is as its peers</title>
<text x="{LEFT}" y="20" font-weight="600">Times as fast, in CPU time net of start-up</text>
{rows}<path d="M{level:.0} {TOP}V{bottom}" stroke="{INK}" stroke-dasharray="3 3"/>
<text x="{level:.0}" y="{}" text-anchor="middle" font-size="12">1× is the peer</text>
</svg>
"#,
        bottom + 13
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_in_proportion() {
        let chart =
            draw(&[Headline { job: "a", peer: "b", ratio: 23.0 }, Headline { job: "c", peer: "d", ratio: 2.3 }]);
        for wanted in ["width=\"460\"", ">23×<", "width=\"46\"", ">2.3×<"] {
            assert!(chart.contains(wanted), "{wanted} is missing from\n{chart}");
        }
    }
}
