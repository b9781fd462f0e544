//! Secrets stay out.

use std::io::Write;

use belay_secrets::Secrets;
use flate2::{
    Compression,
    write::{GzEncoder, ZlibEncoder},
};
use proptest::prelude::*;

use super::*;

const SECRET: &str = "made-up-7Qk2-value";

fn scrubbed(mut case: Case) -> Case {
    let secrets = Secrets::new(&[("db-key", SECRET)], &[]).unwrap();
    case.scrub(&secrets).unwrap();
    case
}

fn zlib(text: &str) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(text.repeat(9).as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn one_word_takes_its_place_everywhere() {
    let mut case = case(format!("KEY={SECRET}\n").as_bytes());
    let link = Kind::Symlink(SECRET.as_bytes().into());
    case.body.snapshots[1].push(item(&format!("0/{SECRET}.txt"), link));
    case.body.records[1]["end"]["notes"] = json!([SECRET]);
    let Case { head, body } = scrubbed(case);
    assert_eq!(body.contents, [b"KEY=REDACTED_1_db_key\n"]);
    let index = json!(body).to_string();
    assert_eq!(index.matches("REDACTED_1_db_key").count(), 4, "{index}");
    assert!(!index.contains(SECRET) && body.stand_ins[0].sure);
    assert_eq!(head.left_out, ["secrets, which have stand-ins (1)"]);
}

#[test]
fn a_guess_goes_even_where_nothing_gives_it_away() {
    let text = b"postgres://app:Zq81kd0PxW3m@db/app\nZq81kd0PxW3m\n";
    let content = scrubbed(case(text)).body.contents.remove(0);
    assert!(!String::from_utf8(content).unwrap().contains("Zq81kd0PxW3m"));
}

#[test]
fn a_compressed_file_goes_only_if_it_holds_one() {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(text.repeat(9).as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    // A blob, a delta on an offset, and a delta on a name.
    let pack = |text: &str| {
        let objects = [
            &[0xb0, 1][..],
            &zlib("a"),
            &[0x60, 0x81, 1],
            &zlib("b"),
            &[0x70],
            &[9; 20],
            &zlib(text),
        ];
        [b"PACK\0\0\0\x02\0\0\0\x03".to_vec(), objects.concat()].concat()
    };
    for compress in [zlib, gzip, pack] {
        let clean = compress("nothing to hide ");
        assert_eq!(scrubbed(case(&clean)).body.contents, [clean]);
        let Case { head, body } = scrubbed(case(&compress(&format!("{SECRET} "))));
        assert_eq!(body.contents, [b""]);
        assert_eq!(head.left_out, ["the content of a"]);
    }
    let cut = &pack("a")[..30];
    assert_eq!(scrubbed(case(cut)).body.contents, [b""]);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_secret_never_survives_and_twice_is_once(pieces in prop::collection::vec("[ -~\n]{0,30}|password=", 2..6)) {
        let once = scrubbed(case(pieces.join(SECRET).as_bytes()));
        prop_assert!(!String::from_utf8_lossy(&once.body.contents[0]).contains(SECRET));
        prop_assert_eq!(scrubbed(once.clone()), once);
    }
}
