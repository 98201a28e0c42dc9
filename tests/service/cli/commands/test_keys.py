from congener_service.auth.api_keys import ApiKeyStore


def test_keys_commands_add_list_and_revoke_key(run_cli):
    keys = ApiKeyStore("lab")
    [key] = run_cli("keys", "add", "robot", "--role", "read", "--data", "lab").out.splitlines()
    assert keys.find_key(key.encode()).role == "read"

    listing = run_cli("keys", "list", "--data", "lab").out
    assert listing.split()[:7] == [
        "label",
        "role",
        "created",
        "libraries",
        "expires",
        "robot",
        "read",
    ]
    assert key not in listing

    assert (
        "The labels are: robot" in run_cli("keys", "revoke", "x", "--data", "lab").get_error_line()
    )
    assert run_cli("keys", "revoke", "robot", "--data", "lab").code == 0
    assert keys.find_key(key.encode()) is None


def test_keys_add_requires_valid_role(run_cli):
    assert run_cli("keys", "add", "robot").code == 2
    assert run_cli("keys", "add", "robot", "--role", "admin").code == 2
    assert run_cli("keys", "list").out == ""


def test_scope_follows_rename_and_ends_with_drop(run_cli, stock_library):
    def list_scope():
        return run_cli("keys", "list").out.splitlines()[-1].split()[5]

    arguments = "keys", "add", "partner", "--role", "read", "--expires", "90d", "--library"
    assert "no library named 'stok'" in run_cli(*arguments, "stok").get_error_line()
    assert run_cli(*arguments, "stock").code == 0
    assert run_cli("copy", "stock", "bits", "--fingerprint", "ecfp4").code == 0
    assert run_cli("rename", "stock", "shelf").code == 0
    assert list_scope() == "shelf"
    assert run_cli("drop", "shelf").code == run_cli("rename", "bits", "shelf").code == 0
    assert list_scope() == "(none)"
    assert run_cli("info", "shelf", "--json").parse_json()["fingerprint"] == "ecfp4"
