use ctxkit_core::{Estimate, Image, TokenCounter};

/// The header of a PNG, padded to `len` bytes.
fn png(width: u32, height: u32, len: usize) -> Image {
    let start = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    let mut bytes = [&start[..], &width.to_be_bytes(), &height.to_be_bytes()].concat();
    bytes.resize(len, 0);
    Image::from_bytes(&bytes)
}

#[test]
fn an_image_counts_by_its_dimensions_not_its_bytes() {
    for len in [50_000, 3_000_000] {
        assert_eq!(Estimate.image(&png(1_000, 1_000, len)).get(), 36 * 36);
    }
    assert_eq!(Estimate.image(&png(u32::MAX, u32::MAX, 40)).get(), 4_784);
}

#[test]
fn the_format_is_read_from_the_bytes_whatever_a_url_declares() {
    let image = png(3, 2, 40);
    assert_eq!((image.media_type(), image.dimensions()), (Some("image/png"), Some((3, 2))));
    assert_eq!(
        Image::from_url(&format!("data:image/jpeg;base64,{}", image.base64().unwrap())),
        image
    );
    assert_eq!(format!("{image:?}"), "Image(image/png, 3x2)");
}

#[test]
fn data_that_is_no_image_is_kept() {
    let image = Image::from_base64("not base64!");
    assert_eq!(
        (image.base64(), image.media_type(), image.url()),
        (Some("not base64!"), None, None)
    );
    for len in 0..24 {
        assert_eq!(png(3, 2, len).dimensions(), None);
    }
    assert_eq!(png(0, 2, 40).dimensions(), None);
}
