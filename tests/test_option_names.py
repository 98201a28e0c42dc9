from congener.option_names import replace_option_names


def test_replaces_only_known_options():
    flags = {"mode": "--mode", "force": "--force", "check": "--check"}
    message = "the id '`abc`': load with `mode=sync` and `force`, then run `congener check`"
    expected = "the id '`abc`': load with --mode sync and --force, then run `congener check`"
    assert replace_option_names(message, flags) == expected
