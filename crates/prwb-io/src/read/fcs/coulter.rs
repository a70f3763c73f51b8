//! Beckman Coulter's .lmd files, which hold the same events twice. An FCS 2.0 data set has them at
//! 10 bits, with the markers' names. An FCS 3.0 data set has them raw, at full resolution.

use super::keywords::Keywords;

/// Whether `second` is the full copy of `first`.
pub fn is_full_copy(first: &Keywords, second: &Keywords) -> bool {
    let total = |keywords: &Keywords| keywords.required::<usize>("$TOT").ok();
    first.version == "2.0" && second.version != "2.0" && total(first) == total(second)
}

/// The number and the detector of each parameter.
fn detectors(keywords: &Keywords) -> impl Iterator<Item = (usize, &str)> {
    (1..).map_while(|n| Some((n, keywords.text(&format!("$P{n}N"))?)))
}

/// A detector and what it measures of a pulse: the area, the height or the width. It is the same
/// for "FL1 Log", "FL1 INT LOG", "FL1" and "FL1-A".
fn signal(detector: &str) -> (String, char) {
    let detector = detector.to_uppercase();
    let words: Vec<&str> = detector.split([' ', '-']).collect();
    let measure = match words.get(1) {
        Some(&("PEAK" | "H")) => 'H',
        Some(&("TOF" | "W")) => 'W',
        _ => 'A',
    };
    (words[0].to_owned(), measure)
}

/// Gives `full` what only `first` knows: the markers, the compensation and the sample's details.
pub fn complete(full: &mut Keywords, first: &Keywords) {
    let own: Vec<(usize, String)> = detectors(full).map(|(n, name)| (n, name.into())).collect();
    for (m, detector) in detectors(first) {
        let marker = first.text(&format!("$P{m}S")).filter(|marker| *marker != detector);
        let same = own.iter().find(|(_, name)| signal(name) == signal(detector));
        if let Some((marker, (n, _))) = marker.zip(same)
            && full.text(&format!("$P{n}S")).is_none()
        {
            full.set(&format!("$P{n}S"), marker);
        }
    }
    if let Some(matrix) = spillover(first, &own).filter(|_| super::spillover::key(full).is_none()) {
        full.set("$SPILLOVER", matrix);
    }
    let is_about_first = |key: &str| {
        let is_parameter = matches!(key.as_bytes(), [b'$' | b'@', b'P', b'0'..=b'9', ..]);
        is_parameter
            || ["$DFC", "$BEGIN", "$END", "$NEXTDATA"].iter().any(|head| key.starts_with(head))
    };
    let details = first.entries.iter().filter(|entry| !is_about_first(&entry.key));
    details.for_each(|entry| full.add(entry.clone()));
}

/// $DFCiTOj is the percentage of FLi that spills into FLj.
fn spillover(first: &Keywords, detectors: &[(usize, String)]) -> Option<String> {
    first.text("$DFC1TO2")?;
    let fluorescence = |i: usize| {
        let found = detectors.iter().find(|(_, name)| signal(name) == (format!("FL{i}"), 'A'));
        Some((i, found?.1.clone()))
    };
    let (numbers, names): (Vec<usize>, Vec<String>) =
        (1..=detectors.len()).filter_map(fluorescence).unzip();
    let share = |i: usize, j: usize| {
        let percent =
            if i == j { Some(100.0) } else { first.optional(&format!("$DFC{i}TO{j}")).ok()? };
        Some((percent.unwrap_or(0f64) / 100.0).to_string())
    };
    let shares = numbers.iter().flat_map(|&i| numbers.iter().map(move |&j| share(i, j)));
    let shares: Vec<String> = shares.collect::<Option<_>>()?;
    (!names.is_empty()).then(|| format!("{},{},{}", names.len(), names.join(","), shares.join(",")))
}
