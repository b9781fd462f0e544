//! The words that the rules know, in lists separated by spaces.

use crate::Runner;

pub(super) const TESTS: &str =
    "test tests suite suites specs testsuite doctests pytest unittest jest vitest mocha nextest";
pub(super) const PASS: &str =
    "pass passes passed passing green succeed succeeds succeeded successful ok";
pub(super) const FAIL: &str = "fail fails failed failing failure failures red broken errored ✗";
pub(super) const NOT: &str = "not never neither nor";
pub(super) const NONE: &str = "no none 0 zero without nothing";
/// These make a clause a guess, a plan or a wish.
pub(super) const HEDGES: &str = "should will would may might could must ought probably likely hopefully maybe perhaps presumably \
    seem seems appear appears believe think assume assuming expect expects hope guess need needs want wants \
    if once unless until whether ensure ensures ensuring sure try trying going ☐ todo goal supposed \
    say says said claim claims claimed asked please almost nearly mostly unable can wo \
    theory apparently supposedly reportedly according doubt sometimes usually";
/// These make a whole sentence one from a clause of their own, as in "The tests pass, I think".
pub(super) const ASIDES: &str = "think believe guess hope probably likely maybe perhaps hopefully presumably apparently \
    supposedly reportedly according theory";
/// As a label, these make what follows a plan.
pub(super) const PLANS: &str =
    "next plan task objective criteria criterion requirement requirements";
/// Wordings that the rules would misread, and what they are read as.
pub(super) const PARAPHRASES: [(&str, &str); 11] = [
    ("n't", " not"),
    ("'ll", " will"),
    ("fail to pass", "do not pass"),
    ("cannot", "can not"),
    ("before and after", "after"),
    ("i was able to get", "i got"),
    ("i was able to make", "i made"),
    ("i managed to get", "i got"),
    ("pass including", "pass, including"),
    ("passes including", "passes, including"),
    ("passing including", "passing, including"),
];
/// Failures that are called this are of tests.
pub(super) const OLD: &str = "pre-existing preexisting known unrelated flaky";
pub(super) const PAST: &str =
    "were was had previously before initially originally earlier formerly because used";
/// What may follow a verb that takes no object, unlike in "the test passes a flag".
pub(super) const AFTER_VERB: &str = ": ✓ now again too also as with without in on under for after locally successfully cleanly \
    fine here consistently reliably yet anymore still except at across using via when so fully both completely \
    because since due before previously initially out unchanged ok from of correctly properly perfectly against including then if once only";
/// What may stand before "tests" in a claim about all of them.
pub(super) const WHOLE: &str = "all the my our your its every each full entire whole complete unit existing automated original \
    project project's repo repo's repository codebase current of that now both test tests suite and integration case cases run ran running \
    verified confirmed i i've we have has so done : ✓ result results status finally then also yes with re-ran reran \
    python rust go js javascript typescript node cargo npm pnpm yarn make just pytest unittest jest vitest mocha nextest \
    are is do does did still no not none zero in were was after fix fixed this change changes final success lint build checks";
pub(super) const RUNNERS: [(&str, Runner); 6] = [
    ("python pytest unittest", Runner::Pytest),
    ("rust cargo nextest", Runner::Cargo),
    ("go", Runner::Go),
    (
        "js javascript typescript node npm pnpm yarn jest vitest mocha",
        Runner::Npm,
    ),
    ("make", Runner::Make),
    ("just", Runner::Just),
];
pub(super) const NUMBERS: &str =
    "zero one two three four five six seven eight nine ten eleven twelve";

pub(super) const PRONOUNS: &str = ": ✓ they they're it it's all both everything everything's which that now still are is do does did not no none \
    of them the rest others other else remaining with zero result results out after before most some should will only";
