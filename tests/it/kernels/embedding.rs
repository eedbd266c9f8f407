//! Rows of every element type and layout, as points.

use super::*;

/// Lays `values` out with odd, negative or transposed strides, among bytes that would read as NaN.
fn scatter<T: Element>(values: &[T], columns: usize, layout: usize) -> (Vec<u8>, usize, [isize; 2]) {
    let (size, rows) = (size_of::<T>() as isize, (values.len() / columns) as isize);
    let width = columns as isize;
    let strides = [
        [width * size, size],
        [width * size + 3, size],
        [size, rows * size],
        [-(width * (size + 1) + 2), size + 1],
        [width * size, -size],
    ][layout];
    let first = 1 + (-strides[0]).max(0) * (rows - 1) + (-strides[1]).max(0) * (width - 1);
    let mut bytes = vec![
        0xff;
        (first + strides[0].max(0) * (rows - 1) + strides[1].max(0) * (width - 1) + size)
            as usize
    ];
    for (cell, value) in values.iter().enumerate() {
        let at = first + (cell / columns) as isize * strides[0] + (cell % columns) as isize * strides[1];
        bytes[at as usize..][..size as usize].copy_from_slice(bytemuck::bytes_of(value));
    }
    (bytes, first as usize, strides)
}

fn check_embedding<T: Element>(element: ElementType, narrow: impl Fn(f32) -> T, widen: impl Fn(T) -> f32) {
    let shapes =
        (1..=35).map(|columns| (1 + columns * 5 % 37, columns)).chain([(19, 64), (3, 65), (300, 100)]);
    for ((rows, columns), kind) in
        shapes.flat_map(|shape| [Kind::Probs, Kind::Logits, Kind::Features].map(|kind| (shape, kind)))
    {
        let mut random = Random::new(columns as u64);
        let noise =
            Values::new(kind, columns, (0..rows * columns).map(|_| 0.01 + random.uniform() * 0.9).collect());
        let exact = if kind == Kind::Probs && columns > 1 { noise.softmax() } else { noise };
        let stored: Vec<T> = exact.values.iter().map(|&value| narrow(value)).collect();
        let expected =
            reference::embed(&Values::new(kind, columns, stored.iter().map(|&value| widen(value)).collect()))
                .concat();
        for (mut context, layout) in
            (0..5).flat_map(|layout| every_instruction_set().map(move |context| (context, layout)))
        {
            let (bytes, first, strides) = scatter(&stored, columns, layout);
            let matrix = Matrix::strided(&bytes, first, element, [rows, columns], strides).unwrap();
            let points = PointSet::embed(&mut context, kind, &matrix).unwrap();
            assert_eq!(points.values().len(), expected.len());
            let worst = points
                .values()
                .iter()
                .zip(&expected)
                .map(|(&ours, exact)| (f64::from(ours) - exact).abs())
                .fold(0.0, f64::max);
            assert!(worst < 3e-7, "{element:?}, {kind:?}, {rows} x {columns}, layout {layout}: {worst}");
        }
    }
}

#[test]
fn every_element_type_and_stride_embeds_alike() {
    check_embedding(ElementType::F32, |value| value, |value| value);
    check_embedding(ElementType::F64, f64::from, |value| value as f32);
    check_embedding(ElementType::F16, f16::from_f32, f16::to_f32);
    check_embedding(ElementType::Bf16, bf16::from_f32, bf16::to_f32);
    let (scale, step) = (1.0 / 250.0, |value: f32| (value * 250.0).round());
    check_embedding(
        ElementType::U8(Quantization { scale, zero_point: 3 }),
        |value| step(value) as u8 + 3,
        |q| f32::from(q - 3) * scale,
    );
    check_embedding(
        ElementType::I8(Quantization { scale, zero_point: -128 }),
        |value| (step(value) - 128.0) as i8,
        |q| (f32::from(q) + 128.0) * scale,
    );
}

#[test]
fn f64_values_beyond_f32_keep_their_point() {
    let embed = |kind, values: &[f64]| {
        PointSet::embed(&mut context(), kind, &Matrix::new(values, values.len()).unwrap())
            .unwrap()
            .values()
            .to_vec()
    };
    let rows: Vec<f64> =
        (0..40).flat_map(|row| [1e12 * f64::from(row) + 1.0, 1e12 * f64::from(row)]).collect();
    let points = PointSet::embed(&mut context(), Kind::Logits, &Matrix::new(&rows, 2).unwrap()).unwrap();
    assert_eq!(points.values(), embed(Kind::Logits, &[1.0, 0.0]).repeat(40));
    assert_eq!(
        embed(Kind::Logits, &[1e12 + 1.0, 1e12, -1e300]),
        embed(Kind::Logits, &[1.0, 0.0, f64::NEG_INFINITY])
    );
    assert_eq!(embed(Kind::Features, &[3e300, -4e300]), embed(Kind::Features, &[-3e-300, 4e-300]));
    assert!((embed(Kind::Probs, &[1.0 - 1e-10])[0] - 1e-5).abs() < 1e-9);
}
