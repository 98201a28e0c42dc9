from congener_service import server


def test_options_override_only_matching_environment_variables(run_cli, monkeypatch):
    captured_settings = []
    monkeypatch.setattr(server, "run_server", captured_settings.append)
    monkeypatch.setenv("CONGENER_PORT", "9000")
    monkeypatch.setenv("CONGENER_WORKERS", "3")
    assert run_cli("serve", "--port", 9001, "--root-path", "lab/").code == 0
    assert run_cli("serve", "--no-auth").code == 0
    actual = [(s.host, s.port, s.workers, s.root_path, s.requires_auth) for s in captured_settings]
    assert actual == [("127.0.0.1", 9001, 3, "/lab", True), ("127.0.0.1", 9000, 3, "", False)]


def test_invalid_option_error_names_command_line_flag(run_cli):
    assert run_cli("serve", "--workers", 0).get_error_line().startswith("error: --workers: ")
