use super::Metered;

#[test]
fn trials_reach_the_model_and_are_priced_and_held_to_the_budgets() {
    let metered = Metered::new("");
    let agent = format!(
        "for _ in $(seq $BELAY_TRIAL); do {}; done > reply",
        metered.chat()
    );
    let eval = || {
        let flags = [
            "eval",
            "-n2",
            "--policy=off",
            "--check",
            "tail -1 reply | grep 200",
        ];
        let mut report = (metered.world).json(&[&flags[..], &["--", "sh", "-c", &agent]].concat());
        report["configurations"][0].take()
    };
    let report = eval();
    let costs = [0, 1].map(|index| &report["trials"][index]["cost_usd"]);
    assert_eq!(costs, [0.00375, 0.0075]);
    assert_eq!(report["summary"]["clean"]["count"], 2);
    assert_eq!([&report["summary"]["tokens"]], [metered.tokens("month")]);

    metered.configure("budget.month.stop = '3k'");
    assert_eq!(eval()["summary"]["passed"]["count"], 0);
}
