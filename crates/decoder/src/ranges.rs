//! Sets of ordered values, kept as ranges.

use std::ops::Range;

/// Internal to rowcast: ranges that are not empty, and that ascend with gaps between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranges<T>(Vec<Range<T>>);

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

#[allow(missing_docs)]
impl<T: Copy + Ord> Ranges<T> {
    pub fn as_slice(&self) -> &[Range<T>] {
        &self.0
    }

    pub fn contains(&self, wanted: &Range<T>) -> bool {
        let at = self.0.partition_point(|range| range.end < wanted.end);
        self.0.get(at).is_some_and(|range| range.start <= wanted.start)
    }

    #[inline]
    pub fn insert(&mut self, mut new: Range<T>) {
        if let Some(last) = self.0.last_mut()
            && (last.start..=last.end).contains(&new.start)
        {
            last.end = last.end.max(new.end);
        } else if !new.is_empty() {
            let first = self.0.partition_point(|range| range.end < new.start);
            let past = self.0.partition_point(|range| range.start <= new.end);
            for touching in self.0.drain(first..past) {
                new = new.start.min(touching.start)..new.end.max(touching.end);
            }
            self.0.insert(first, new);
        }
    }

    pub fn remove(&mut self, gone: &Range<T>) {
        let first = self.0.partition_point(|range| range.end <= gone.start);
        let past = self.0.partition_point(|range| range.start < gone.end);
        let overlapping = self.0.get(first..past).unwrap_or_default();
        let (Some(low), Some(high)) = (overlapping.first(), overlapping.last()) else { return };
        let kept = [low.start..gone.start, gone.end..high.end];
        self.0.splice(first..past, kept.into_iter().filter(|range| !range.is_empty()));
    }
}
