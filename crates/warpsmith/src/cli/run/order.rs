//! The two orders in which an array's elements may lie in memory, and going from one to the other.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// C's: the last index changes fastest.
    RowMajor,
    /// Fortran's: the first index changes fastest.
    ColumnMajor,
}

/// Whether the two orders differ for an array of this shape.
pub fn matters(shape: &[u64]) -> bool {
    shape.iter().filter(|length| **length > 1).count() > 1
}

/// The same array in the other order. `data` is in `order`, and holds at least one byte.
pub fn flipped(data: &[u8], shape: &[u64], order: Order) -> Vec<u8> {
    // The axes from the one that is slowest in `data`, which is the fastest in the result.
    let mut lengths: Vec<usize> = shape.iter().filter(|length| **length > 1).map(|&length| length as usize).collect();
    if order == Order::ColumnMajor {
        lengths.reverse();
    }
    let mut strides = Vec::new();
    let mut element = data.len();
    for length in &lengths {
        element /= length;
        strides.push(element);
    }
    let mut result = Vec::with_capacity(data.len());
    let mut indices = vec![0; lengths.len()];
    let mut offset = 0;
    while result.len() < data.len() {
        result.extend_from_slice(&data[offset..][..element]);
        for ((index, length), stride) in indices.iter_mut().zip(&lengths).zip(&strides) {
            *index += 1;
            offset += stride;
            if *index < *length {
                break;
            }
            *index = 0;
            offset -= length * stride;
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_axes_flip_and_flip_back() {
        let rows: Vec<u8> = (0..12).flat_map(|element| [element, 0]).collect();
        let columns = flipped(&rows, &[2, 1, 3, 2], Order::RowMajor);
        assert_eq!(columns.iter().step_by(2).copied().collect::<Vec<_>>(), [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
        assert_eq!(flipped(&columns, &[2, 1, 3, 2], Order::ColumnMajor), rows);
    }
}
