//! The geometry of a cubemap: which face a direction points to, and where on it.

/// An axis of the direction, and the sign that it is taken with.
type Axis = (usize, f32);

/// For each face, the axis that points to it, and those along its rows and its columns.
const FACES: [[Axis; 3]; 6] = [
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, -1.0), (2, 1.0), (1, -1.0)],
    [(1, 1.0), (0, 1.0), (2, 1.0)],
    [(1, -1.0), (0, 1.0), (2, -1.0)],
    [(2, 1.0), (0, 1.0), (1, -1.0)],
    [(2, -1.0), (0, -1.0), (1, -1.0)],
];

/// Of two axes that are equally long, the later counts.
pub fn face_of(direction: [f32; 3]) -> usize {
    let longest = (0..3).max_by(|a, b| direction[*a].abs().total_cmp(&direction[*b].abs())).unwrap_or(0);
    2 * longest + usize::from(direction[longest] < 0.0)
}

fn seen_from(face: usize, vector: [f32; 3]) -> [f32; 3] {
    FACES[face].map(|(axis, sign)| sign * vector[axis])
}

/// The place on a face, from 0 to 1.
pub fn project(face: usize, direction: [f32; 3]) -> [f32; 3] {
    let [major, s, t] = seen_from(face, direction);
    [(s / major + 1.0) / 2.0, (t / major + 1.0) / 2.0, 0.0]
}

/// How the place on a face moves when the direction moves by `change`.
pub fn project_gradient(face: usize, direction: [f32; 3], change: [f32; 3]) -> [f32; 3] {
    let [major, s, t] = seen_from(face, direction);
    let [d_major, d_s, d_t] = seen_from(face, change);
    let slope = |minor: f32, d_minor: f32| (d_minor * major - minor * d_major) / (2.0 * major * major);
    [slope(s, d_s), slope(t, d_t), 0.0]
}

/// The face and the texel that lie just across one edge, for a texel that is one step outside a face.
pub fn across_edge(face: usize, texel: [i64; 2], width: u32) -> (usize, [i64; 2]) {
    let width = width as f32;
    let [s, t] = texel.map(|index| (2 * index + 1) as f32 / width - 1.0);
    // What overhangs the edge is folded down onto the next face.
    let overhang = s.abs().max(t.abs()) - 1.0;
    let mut direction = [0.0; 3];
    for ((axis, sign), length) in FACES[face].into_iter().zip([1.0 - overhang, s.clamp(-1.0, 1.0), t.clamp(-1.0, 1.0)])
    {
        direction[axis] = sign * length;
    }
    let next = face_of(direction);
    let [s, t, _] = project(next, direction);
    (next, [s, t].map(|place| (place * width).clamp(0.0, width - 1.0) as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crossing_an_edge_and_stepping_back_returns_to_the_same_texel() {
        for (face, along) in (0..6).flat_map(|face| (1..4).map(move |along| (face, along))) {
            for (outside, inside) in [([-1, along], [0, along]), ([along, 5], [along, 4])] {
                let (next, [x, y]) = across_edge(face, outside, 5);
                let beyond = [x, y].map(|index| [-1, 1, 2, 3, 5][index as usize]);
                assert_ne!(next / 2, face / 2);
                assert_eq!(across_edge(next, beyond, 5), (face, inside));
            }
        }
    }
}
